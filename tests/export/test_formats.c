#include <stdlib.h>

#include "base/text.h"
#include "server/export/flame_tree.h"
#include "server/export/formats.h"
#include "tests/export/made_trace.h"

static const made_function FUNCTIONS[] = {
    {"main", .line = 1, .block_count = 1, .counts = {1}},
    {"parse", .line = 5, .block_count = 2, .counts = {4, 0}},
    {"draw", .line = 9, .block_count = 1, .counts = {2}},
};
static const made_samples SAMPLES[] = {
    {"0 1", .count = 3}, {"0 2", 2, .waiting = true}, {"0 1", .count = 1}, {"2", 5, .thread = 1}};

static void make_small_trace(void)
{
    make_trace("in", &(made_trace){MADE_FUNCTIONS(FUNCTIONS), MADE_SAMPLES(SAMPLES)});
}

static char *member_text(const cJSON *object, const char *key)
{
    return test_keep(cJSON_PrintUnformatted(json_member(object, key)));
}

START_TEST(the_format_follows_from_the_name_or_suffix)
{
    static const char *const suffixes[][2] = {
        {"a.pb.gz", "pprof"},          {"a.Executions.PB.gz", "pprof-executions"},
        {"a.trace.json", "chrome"},    {"a.speedscope.json", "speedscope"},
        {"x.html/A.FOLDED", "folded"}, {"a.info", "lcov"},
        {"é a.html", "flamegraph"}};
    for (size_t index = 0; index < BP_COUNT_OF(suffixes); index++)
        ck_assert_str_eq(export_format_for_path(suffixes[index][0], NULL)->name,
                         suffixes[index][1]);
    char *help = test_run_ok("blockpipe export --help");
    for (const export_format *format = export_formats; format->name; format++)
        assert_contains(help, test_format("  %-18s%s ", format->name, format->suffixes[0]));
    make_small_trace();
    assert_contains(test_run_ok("blockpipe export in --format=FOLDED -o x.html; cat x.html"),
                    "parse 4");
}
END_TEST

START_TEST(wrong_usage_says_what_to_do)
{
    make_small_trace();
    assert_one_line_error(test_run("blockpipe export in -f speedscop"), 2, "mean 'speedscope'");
    assert_one_line_error(test_run("blockpipe export in -o x.png"), 2, "give --format");
    assert_one_line_error(test_run("blockpipe export in"), 2, "-o OUT");
    assert_one_line_error(test_run("blockpipe export in in -o x.html"), 2, "blockpipe merge");
    assert_one_line_error(test_run("blockpipe export in --hot 9 -o x.html"), 2, "only for mibc");
    make_trace("in", &(made_trace){MADE_FUNCTIONS(FUNCTIONS), .calls_only = true});
    assert_one_line_error(test_run("blockpipe export in -o x.html"), 1, "pprof-executions");
    assert_one_line_error(test_run("blockpipe export in -o x.info"), 1, "--counts blocks");
    ck_assert(!test_file_exists("x.html") && !test_file_exists("x.info"));
}
END_TEST

START_TEST(folded_adds_up_and_can_be_narrowed)
{
    make_small_trace();
    ck_assert_str_eq(test_run_ok("blockpipe export in -f folded"),
                     "app.lua!draw 5\napp.lua!main;app.lua!draw 2\napp.lua!main;app.lua!parse 4\n");
    ck_assert_str_eq(test_run_ok("blockpipe export in -f folded --thread 100 --function draw"),
                     "app.lua!main;app.lua!draw 2\n");
}
END_TEST

START_TEST(speedscope_keeps_the_order_of_each_thread)
{
    enum { RUNS = 80000 }; /* enough to go through the temporary file */
    made_samples *samples = test_keep(calloc(RUNS, sizeof *samples));
    for (size_t run = 0; run < RUNS; run++)
        samples[run] = (made_samples){run / 2 % 2 ? "0 2" : "0", 1 + run % 7, run % 2, false};
    make_trace("in", &(made_trace){MADE_FUNCTIONS(FUNCTIONS), samples, .sample_count = RUNS});
    const cJSON *profiles = json_member(
        test_json(test_run_ok("cat in | blockpipe export - -f speedscope")), "profiles");
    ck_assert_int_eq(cJSON_GetArraySize(profiles), 2);
    for (size_t thread = 0; thread < 2; thread++) {
        const cJSON *timeline = cJSON_GetArrayItem(profiles, (int)thread);
        const cJSON *stack = json_member(timeline, "samples")->child;
        const cJSON *weight = json_member(timeline, "weights")->child;
        size_t run = thread;
        for (; stack && weight && run < RUNS; stack = stack->next, weight = weight->next, run += 2)
            if (cJSON_GetArraySize(stack) != (int)(1 + run / 2 % 2) ||
                weight->valuedouble != 1e6 * (double)samples[run].count)
                break;
        ck_assert_msg(run >= RUNS && !stack && !weight, "run %zu is wrong", run);
    }
    test_run_ok("blockpipe export in -f speedscope > spooled && "
                "TMPDIR=absent blockpipe export in -f speedscope | cmp - spooled");
}
END_TEST

START_TEST(chrome_slices_follow_the_samples)
{
    make_small_trace();
    const cJSON *events = json_member(
        test_json(test_run_ok("blockpipe export in -f chrome --thread 100")), "traceEvents");
    const char *seen = "";
    const cJSON *event;
    cJSON_ArrayForEach (event, events)
        if (strcmp(json_text(event, "ph"), "M") != 0)
            seen = test_format("%s%s %s %d, ", seen, json_text(event, "ph"),
                               json_text(event, "name"), (int)json_number(event, "ts") / 1000);
    ck_assert_str_eq(seen, "B main 1, B parse 1, E parse 4, B draw 4, E draw 6, B parse 6, "
                           "E parse 7, E main 7, ");
}
END_TEST

START_TEST(text_formats_hold_only_harmless_utf8)
{
    static const char *const formats[] = {"folded", "speedscope", "chrome", "flamegraph", "lcov"};
    make_hostile_trace("in", _i);
    test_write_file("app.lua", "");
    for (size_t index = 0; index < BP_COUNT_OF(formats) - _i; index++) {
        char *text = test_run_ok("blockpipe export in --source-root . -f %s", formats[index]);
        ck_assert_msg(bp_utf8_is_valid(text, strlen(text)), "%s is not UTF-8", formats[index]);
        ck_assert_ptr_null(strpbrk(text, "\x1b\r\a"));
        assert_lacks(text, "\xC2\x9B");
        assert_contains(text, "emoji \xF0\x9F\x94\xA5");
    }
}
END_TEST

START_TEST(a_bare_profile_suffices_but_for_chrome)
{
    make_small_trace();
    trace_file *trace = NULL;
    ck_assert_int_eq(trace_file_open("in", NULL, &trace, NULL), 0);
    const export_request request = {.profile = trace_file_profile(trace)};
    FILE *stream = fopen("out", "w");
    ck_assert_int_lt(export_write(export_format_named("chrome", NULL), &request, stream, NULL), 0);
    ck_assert_int_eq(export_write(export_format_named("speedscope", NULL), &request, stream, NULL),
                     0);
    fclose(stream);
    trace_file_close(trace);
    const cJSON *profiles = json_member(test_json(test_read_file("out", NULL)), "profiles");
    ck_assert_str_eq(member_text(profiles->child, "weights"), "[4000000,2000000]");
}
END_TEST

static cJSON *flame_tree_of(size_t most_nodes)
{
    trace_file *trace = NULL;
    ck_assert_int_eq(trace_file_open("in", NULL, &trace, NULL), 0);
    json_writer json = {.stream = fopen("tree", "w")};
    flame_tree_write(&json, NULL, trace_file_profile(trace),
                     &(flame_tree_options){.most_nodes = most_nodes});
    fclose(json.stream);
    trace_file_close(trace);
    return test_json(test_read_file("tree", NULL));
}

START_TEST(the_flame_tree_drops_its_narrowest_nodes_first)
{
    make_small_trace();
    const cJSON *whole = flame_tree_of(FLAME_TREE_MOST_NODES);
    ck_assert_str_eq(member_text(whole, "depth"), "[0,1,1,2,2]");
    ck_assert_str_eq(member_text(whole, "frame"), "[0,1,2,1,3]");
    ck_assert_str_eq(member_text(whole, "ns"), "[11000000,5000000,6000000,2000000,4000000]");
    ck_assert_str_eq(member_text(whole, "waiting_ns"), "[2000000,0,2000000,2000000,0]");
    const cJSON *pruned = flame_tree_of(3);
    ck_assert_str_eq(member_text(pruned, "ns"), "[11000000,5000000,6000000,4000000]");
    ck_assert_uint_eq(json_number(pruned, "omitted_nodes"), 1);
}
END_TEST

static long count_on_line(const char *lcov, long line)
{
    const char *record = strstr(lcov, test_format("\nDA:%ld,", line));
    return record ? strtol(strchr(record, ',') + 1, NULL, 10) : -1;
}

START_TEST(lcov_has_the_lines_that_did_not_run)
{
    record_lua("in", test_source_path("tests/export/workload.lua"));
    char *lcov = test_run_ok("blockpipe export in -f lcov");
    assert_contains(lcov, test_format("SF:%s\n", test_source_path("tests/export/workload.lua")));
    assert_contains(lcov, "FN:12,never_called\n");
    ck_assert_int_eq(count_on_line(lcov, 12), 1);
    assert_contains(lcov, "FNDA:0,never_called\n");
    assert_contains(lcov, "FNDA:3,stops_midway\n");
    assert_contains(lcov, "DA:13,0\n");
    assert_contains(lcov, "DA:17,3\nDA:18,0\n"); /* the call on line 17 raises */
    assert_lacks(lcov, "\nDA:1,");
}
END_TEST

/* The rules are those of genhtml 2.1 to 2.5, which no registry serves. */
START_TEST(lcov_functions_agree_with_their_lines)
{
    test_write_file("a.lua", "-- a comment\nlocal function used()\n  return 1\nend\n"
                             "local function unused()\n  local x = 1\n  return x\nend\n"
                             "local function short() return 2 end\nused()\n");
    record_lua("in", "a.lua");
    const char *lcov = test_run_ok("blockpipe export in -f %s", _i ? "lcov2" : "lcov");
    int functions = 0;
    for (char *record = strstr(lcov, "\nFN:"); record; record = strstr(record, "\nFN:")) {
        long first = strtol(record + 4, &record, 10);
        long last = _i ? strtol(record + 1, &record, 10) : 0;
        ck_assert_int_ge(count_on_line(lcov, first), 0);
        const char *name = test_format("%.*s", (int)strcspn(record, "\n"), record);
        bool ran = false;
        for (long line = first; line <= last; line++)
            ran |= count_on_line(lcov, line) > 0;
        ck_assert(!_i || ran == !strstr(lcov, test_format("FNDA:0%s\n", name)));
        functions++;
    }
    ck_assert_int_eq(functions, _i ? 3 : 4);
    assert_contains(lcov, "FNDA:0,unused\n");
    ck_assert_int_eq(count_on_line(lcov, 1), -1);
}
END_TEST

START_TEST(lcov_finds_moved_sources_and_points_out_changed_ones)
{
    test_run_ok("mkdir old && echo 'load(\"return 1\")()' > old/a.lua");
    record_lua("in", "old/a.lua");
    test_run_ok("mv old new");
    test_result missing = test_run("blockpipe export in -f lcov");
    assert_one_line_error(missing, 0, "--source-root");
    ck_assert_ptr_null(strstr(strstr(missing.out, "end_of_record"), "SF:"));
    test_result found = test_run("blockpipe export in -f lcov --path-map $PWD/old=$PWD/new");
    ck_assert_str_eq(found.err, "");
    assert_contains(found.out, "/new/a.lua\n");
    test_write_file("new/a.lua", "print(2)\n");
    assert_one_line_error(test_run("blockpipe export in -f lcov --source-root new"), 0,
                          "has changed");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("formats");
    TCase *choice = test_case(suite, "choice");
    tcase_add_test(choice, the_format_follows_from_the_name_or_suffix);
    tcase_add_test(choice, wrong_usage_says_what_to_do);
    TCase *stacks = test_case(suite, "stacks");
    tcase_add_test(stacks, folded_adds_up_and_can_be_narrowed);
    tcase_add_test(stacks, speedscope_keeps_the_order_of_each_thread);
    tcase_add_test(stacks, chrome_slices_follow_the_samples);
    tcase_add_loop_test(stacks, text_formats_hold_only_harmless_utf8, 0, 2);
    tcase_add_test(stacks, a_bare_profile_suffices_but_for_chrome);
    tcase_add_test(stacks, the_flame_tree_drops_its_narrowest_nodes_first);
    TCase *lcov = test_case(suite, "lcov");
    tcase_add_test(lcov, lcov_has_the_lines_that_did_not_run);
    tcase_add_loop_test(lcov, lcov_functions_agree_with_their_lines, 0, 2);
    tcase_add_test(lcov, lcov_finds_moved_sources_and_points_out_changed_ones);
    return suite;
}
