/* The command `report`. */
#include "base/text.h"
#include "tests/profile/drafts.h"

static void begin_game(bp_writer *draft)
{
    static const char *const names[] = {"main", "update", "draw", "unused"};
    draft_begin(draft);
    draft_session(draft, BP__COUNTS__COUNTS_BLOCKS);
    draft_module(draft, 1, "/src/game.lua", 0);
    for (uint32_t index = 0; index < BP_COUNT_OF(names); index++) {
        Bp__Function function = draft_function(index + 1, names[index], 10 * (index + 1));
        draft_describe(draft, &function);
    }
}

/* Thread 1 updates for 30 ms and waits in draw for 10; thread 2 draws for 60. */
static void save_game(void)
{
    bp_writer draft;
    begin_game(&draft);
    draft_sample(&draft, 1, 0, false, STACK(0x2000, 0x1000));
    draft_sample(&draft, 1, 20, false, STACK(0x2000, 0x1000));
    draft_sample(&draft, 1, 30, true, STACK(0x3000, 0x1000));
    draft_sample(&draft, 1, 40, true, NULL, 0);
    draft_sample(&draft, 2, 0, false, STACK(0x3000));
    draft_sample(&draft, 2, 60, true, NULL, 0);
    draft_frame(&draft, 1, "quick", 0, 5);
    draft_frame(&draft, 1, "slow", 5, 28);
    draft_frame(&draft, 1, "middling", 33, 7);
    draft_counts(&draft, 10, 2, LIST(uint64_t, 1000, 1000));
    draft_counts(&draft, 50, 2, LIST(uint64_t, 234, 234));
    draft_counts(&draft, 50, 3, LIST(uint64_t, 7, 7));
    bp_writer_lose(&draft, 1, 4);
    draft_save(&draft, "game");
}

static cJSON *report_with(const char *options)
{
    return test_json(test_run_ok("blockpipe report game --json %s", options));
}

START_TEST(the_text_shows_time_counts_and_losses)
{
    save_game();
    test_result result = test_run("blockpipe report game");
    assert_one_line_error(result, 0, "lost 4 samples of 8 (50.0%)");
    assert_contains(result.out, "90.0 ms running (90.0%), 10.0 ms waiting");
    assert_contains(result.out, "1,241 entered; 2 of 4 blocks ran (50.0%)");
    assert_contains(result.out, "Lost        4 samples of 8");
    assert_contains(
        result.out,
        "   self     time  waiting  total     time  calls  blocks  function\n"
        "  70.0%  70.0 ms  10.0 ms  70.0%  70.0 ms      7       7  draw      game.lua:30\n"
        "  30.0%  30.0 ms           30.0%  30.0 ms  1,234   1,234  update    game.lua:20\n"
        "                           40.0%  40.0 ms      0       0  main      game.lua:10\n\n");
    const char *first = test_run_ok("blockpipe report game --top 1 --sort calls");
    assert_contains(first, "update    game.lua:20\n  and 2 more functions");
}
END_TEST

START_TEST(json_lists_every_function_and_null_for_the_unmeasured)
{
    save_game();
    cJSON *unused = report_function(report_with("--top 1"), "unused");
    ck_assert_uint_eq(json_number(unused, "calls"), 0);
    ck_assert_uint_eq(json_number(unused, "self_ns"), 0);
    ck_assert(cJSON_IsNull(json_member(unused, "token")));
    bp_writer draft;
    draft_begin(&draft);
    draft_method(&draft, 0, METHOD_LOAD, "Work", 0x100);
    draft_sample(&draft, 1, 1, false, STACK(0x100));
    draft_save(&draft, "dotnet");
    cJSON *work = report_function(test_report("dotnet"), "App.Type.Work()");
    ck_assert_uint_eq(json_number(work, "token"), 0x06000001);
    static const char *const unmeasured[] = {"calls", "blocks", "line"};
    for (size_t index = 0; index < BP_COUNT_OF(unmeasured); index++)
        ck_assert(cJSON_IsNull(json_member(work, unmeasured[index])));
}
END_TEST

START_TEST(a_report_can_be_narrowed)
{
    save_game();
    ck_assert_uint_eq(json_number(report_with("--thread 2"), "running_ns"), 60 * MS);
    ck_assert_uint_eq(json_number(report_with("--thread 'Thread ?'"), "sample_count"), 4);
    cJSON *late = report_with("--from 20ms --until 45ms");
    ck_assert_uint_eq(json_number(late, "sample_count"), 2);
    ck_assert_uint_eq(json_number(late, "duration_ns"), 25 * MS);
    ck_assert_uint_eq(json_number(report_function(report_with("--from 10ms"), "update"), "calls"),
                      234);
    cJSON *updates = report_with("--function 'game.lua!up*'");
    ck_assert_uint_eq(json_number(report_function(updates, "main"), "total_ns"), 30 * MS);
    ck_assert_uint_eq(json_number(report_function(updates, "update"), "calls"), 1234);
    ck_assert_ptr_null(report_find_function(updates, "draw"));
    assert_contains(test_run("blockpipe report game --thread 9").err, "no thread matches '9'");
    assert_contains(test_run("blockpipe report game --function x").err,
                    "nothing in the trace matches");
    assert_one_line_error(test_run("blockpipe report game --from 2s --until 1s"), 2, "earlier");
}
END_TEST

START_TEST(a_range_between_snapshots_has_no_counts_rather_than_zeros)
{
    save_game();
    const cJSON *update = report_function(report_with("--from 15ms --until 45ms"), "update");
    ck_assert(cJSON_IsNull(json_member(update, "calls")));
    ck_assert(cJSON_IsNull(json_member(update, "blocks")));
    ck_assert(cJSON_IsNull(json_member(update, "early_exits")));
    test_result result = test_run("blockpipe report game --from 15ms --until 45ms");
    assert_contains(result.err, "no snapshot of the counts lies within the selected time");
    assert_lacks(result.out, "functions ran");
    result = test_run("blockpipe export game --from 15ms --until 45ms -f lcov");
    ck_assert_int_eq(result.status, 1);
    assert_contains(result.err, "the selection has none");
}
END_TEST

START_TEST(a_cut_before_the_first_snapshot_leaves_no_counts_rather_than_zeros)
{
    bp_writer draft;
    begin_game(&draft);
    draft_save(&draft, "idle");
    ck_assert_uint_eq(json_number(report_function(test_report("idle"), "main"), "calls"), 0);
    test_run_ok("head -c -1 idle > game");
    cJSON *function = report_function(report_with(""), "main");
    ck_assert(cJSON_IsNull(json_member(function, "calls")));
    ck_assert(cJSON_IsNull(json_member(function, "blocks")));
    assert_contains(test_run_ok("blockpipe report game"), "none arrived before the cut");
    static const char *const refused[] = {"export game -o game.info", "validate game idle"};
    for (size_t index = 0; index < BP_COUNT_OF(refused); index++) {
        test_result result = test_run("blockpipe %s", refused[index]);
        ck_assert_int_eq(result.status, 1);
        assert_contains(result.err, "cut before its first counts");
    }
    test_run_ok("blockpipe merge game -o merged");
    ck_assert(cJSON_IsNull(json_member(report_function(test_report("merged"), "main"), "calls")));
}
END_TEST

START_TEST(traces_joined_end_to_end_get_a_warning)
{
    save_game();
    assert_lacks(test_run("gzip < game | blockpipe report -").err, "goes on after");
    assert_contains(test_run("cat game game | blockpipe report -").err, "goes on after");
    assert_contains(test_run("gzip -c game game | blockpipe report -").err, "goes on after");
}
END_TEST

START_TEST(the_slowest_frames_show_what_ran_in_them)
{
    save_game();
    cJSON *report = test_json(test_run_ok("cat game | blockpipe report - --json --slowest 2"));
    cJSON *frames = json_member(report, "slowest_frames");
    ck_assert_uint_eq(json_number(report, "frame_count"), 3);
    ck_assert_int_eq(cJSON_GetArraySize(frames), 2);
    cJSON *slow = frames->child;
    ck_assert_str_eq(json_text(slow, "name"), "slow");
    ck_assert_uint_eq(json_number(slow, "start_ns"), 5 * MS);
    ck_assert_uint_eq(json_number(report_function(slow, "update"), "self_ns"), 25 * MS);
    ck_assert_uint_eq(json_number(report_function(slow, "draw"), "self_ns"), 3 * MS);
    ck_assert_uint_eq(json_number(report_function(slow, "main"), "total_ns"), 28 * MS);
    ck_assert_uint_eq(json_number(report_function(slow->next, "draw"), "self_ns"), 7 * MS);
    const char *text = test_run_ok("blockpipe report game --slowest 1");
    assert_contains(text, "1. slow: 28.0 ms, 2.1 times the average, at 5.00 ms on Thread 1");
    assert_lacks(text, "middling");
}
END_TEST

START_TEST(inlined_copies_count_once_and_show_by_site)
{
    bp_writer draft;
    begin_game(&draft);
    for (uint32_t id = 5; id <= 6; id++) {
        Bp__Function copy = draft_function(id, "draw", 30);
        copy.inlined_into = 2;
        copy.inlined_at = id;
        draft_describe(&draft, &copy);
        draft_counts(&draft, 1, id, LIST(uint64_t, 10 * id, 10 * id));
    }
    draft_counts(&draft, 1, 3, LIST(uint64_t, 1, 1));
    draft_save(&draft, "game");
    cJSON *report = report_with("");
    ck_assert_int_eq(cJSON_GetArraySize(json_member(report, "functions")), 4);
    cJSON *draw = report_function(report, "draw");
    ck_assert_uint_eq(json_number(draw, "calls"), 111);
    cJSON *site = json_member(draw, "inlined_sites")->child;
    ck_assert_str_eq(json_text(json_member(site, "caller"), "name"), "update");
    ck_assert_uint_eq(json_number(site, "calls"), 50);
    ck_assert_uint_eq(json_number(json_member(site->next, "blocks")->child, "count"), 60);
    const char *text = test_run_ok("blockpipe report game");
    assert_contains(text, "Calls       111;");
    assert_contains(text, "in update at offset 6");
}
END_TEST

START_TEST(two_schemas_stay_apart_and_equal_ones_add_up)
{
    bp_writer draft;
    begin_game(&draft);
    Bp__Function again = draft_function(5, "draw", 30);
    draft_describe(&draft, &again);
    Bp__Function other = draft_function(6, "draw", 30);
    other.code_hash = 2;
    draft_describe(&draft, &other);
    draft_counts(&draft, 1, 3, LIST(uint64_t, 100, 100));
    draft_counts(&draft, 1, 5, LIST(uint64_t, 20, 20));
    draft_counts(&draft, 1, 6, LIST(uint64_t, 3, 3));
    draft_save(&draft, "game");
    const char *text = test_run_ok("blockpipe report game");
    assert_contains(text, "120  draw      game.lua:30 (version 1)");
    assert_contains(text, "  3  draw      game.lua:30 (version 2)");
    ck_assert(cJSON_IsNull(json_member(report_function(report_with(""), "main"), "version")));
}
END_TEST

START_TEST(hostile_names_stay_text)
{
    const char *name = "\"; \n</script>\x1B[2J\xC2\x9B \xF0\x9F\x94\xA5 \xFF%n";
    bp_writer draft;
    draft_begin(&draft);
    draft_session(&draft, BP__COUNTS__COUNTS_BLOCKS);
    draft_module(&draft, 1, name, 0);
    bp_write_process_info(&draft, draft_ticks(0), name, "", "");
    Bp__Function function = draft_function(1, name, 1);
    draft_describe(&draft, &function);
    draft_sample(&draft, 1, 0, false, STACK(0x1000));
    draft_sample(&draft, 1, 5, false, STACK(0x1000));
    draft_frame(&draft, 1, name, 0, 5);
    draft_counts(&draft, 1, 1, LIST(uint64_t, 1, 1));
    draft_save(&draft, "game");
    report_function(report_with(""),
                    "\"; \n</script>\x1B[2J\xC2\x9B \xF0\x9F\x94\xA5 \xEF\xBF\xBD%n");
    static const char *const commands[] = {"report", "report --json", "report --slowest 1",
                                           "annotate"};
    for (size_t index = 0; index < BP_COUNT_OF(commands); index++) {
        const char *text = test_run_ok("blockpipe %s game 2>&1", commands[index]);
        assert_contains(text, "\xF0\x9F\x94\xA5");
        assert_lacks(text, "\x1B");
        assert_lacks(text, "\xC2\x9B");
        assert_lacks(text, "\n</script>");
        ck_assert(bp_utf8_is_valid(text, strlen(text)));
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("report");
    TCase *tests = test_case(suite, "report");
    tcase_add_test(tests, the_text_shows_time_counts_and_losses);
    tcase_add_test(tests, json_lists_every_function_and_null_for_the_unmeasured);
    tcase_add_test(tests, a_report_can_be_narrowed);
    tcase_add_test(tests, a_range_between_snapshots_has_no_counts_rather_than_zeros);
    tcase_add_test(tests, a_cut_before_the_first_snapshot_leaves_no_counts_rather_than_zeros);
    tcase_add_test(tests, traces_joined_end_to_end_get_a_warning);
    tcase_add_test(tests, the_slowest_frames_show_what_ran_in_them);
    tcase_add_test(tests, inlined_copies_count_once_and_show_by_site);
    tcase_add_test(tests, two_schemas_stay_apart_and_equal_ones_add_up);
    tcase_add_test(tests, hostile_names_stay_text);
    return suite;
}
