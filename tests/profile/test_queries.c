/* What a selection keeps, and what the views make of it: ranges, trees and idle threads. */
#include <stdio.h>
#include <stdlib.h>

#include "server/profile/trace_file.h"
#include "server/profile/watch.h"
#include "server/top/table.h"
#include "tests/profile/drafts.h"
#include "tests/profile/handmade.h"

enum { MAIN = 0x1000, LOAD = 0x2000, PARSE = 0x3000, WORKER = 0x4000 };

static void begin_app(bp_writer *draft, const char *path)
{
    static const char *const names[] = {"main", "load", "Text:parse", "_worker"};
    draft_begin(draft);
    draft_session(draft, BP__COUNTS__COUNTS_BLOCKS);
    draft_module(draft, 1, path, 0);
    for (uint32_t index = 0; index < BP_COUNT_OF(names); index++) {
        Bp__Function function = draft_function(index + 1, names[index], 10 * (index + 1));
        draft_describe(draft, &function);
    }
}

/* ---- Ranges ---- */

/* One call a millisecond: of load until 230 ms, and of parse from then on. */
static void save_phases(void)
{
    bp_writer draft;
    begin_app(&draft, "/src/app.lua");
    draft_sample(&draft, 1, 0, false, STACK(MAIN));
    for (uint64_t ms = 100; ms <= 500; ms += 100) {
        uint64_t loads = ms <= 200 ? 100 : ms == 300 ? 30 : 0;
        draft_counts(&draft, ms, 2, LIST(uint64_t, loads, loads));
        draft_counts(&draft, ms, 3, LIST(uint64_t, 100 - loads, 100 - loads));
    }
    draft_save(&draft, "phases");
}

START_TEST(a_range_holds_no_count_from_outside_it)
{
    save_phases();
    const cJSON *late = report_of("phases --from 235ms");
    ck_assert_uint_eq(calls_of(late, "load"), 0);
    ck_assert_uint_eq(calls_of(late, "Text:parse"), 200);
    ck_assert_uint_eq(json_number(late, "counts_from_ns"), 300 * MS);
    ck_assert_uint_eq(json_number(late, "counts_until_ns"), 500 * MS);
    const cJSON *early = report_of("phases --from 100ms --until 299ms");
    ck_assert_uint_eq(calls_of(early, "load"), 100);
    ck_assert_uint_eq(calls_of(early, "Text:parse"), 0);
    ck_assert_uint_eq(calls_of(report_of("phases --until 300ms"), "load"), 230);
}
END_TEST

START_TEST(every_view_names_what_its_counts_cover)
{
    static const char *const views[] = {"report phases", "annotate phases",
                                        "export phases -o out.executions.pb.gz",
                                        "diff phases phases"};
    save_phases();
    assert_contains(test_run("blockpipe %s --from 235ms", views[_i]).err,
                    "counts cover the time from 300 ms to 500 ms");
    assert_contains(test_run("blockpipe %s --thread 1", views[_i]).err, "not recorded by thread");
    assert_lacks(test_run("blockpipe %s", views[_i]).err, "counts");
}
END_TEST

START_TEST(files_name_what_their_counts_cover)
{
    test_write_file("app.lua", "local function work() end\nwork()\n");
    bp_writer draft;
    draft_begin(&draft);
    draft_session(&draft, BP__COUNTS__COUNTS_BLOCKS);
    draft_module(&draft, 1, test_run_ok("printf %%s \"$PWD/app.lua\""), 0);
    Bp__Function function = draft_function(1, "work", 1);
    function.n_line_offsets = function.n_line_numbers = 1;
    function.line_offsets = (uint32_t[]){0};
    function.line_numbers = (uint32_t[]){1};
    draft_describe(&draft, &function);
    for (uint64_t ms = 100; ms <= 300; ms += 100)
        draft_counts(&draft, ms, 1, LIST(uint64_t, 1, 1));
    draft_save(&draft, "trace");
    const char *export = "blockpipe export trace --from 50ms --format";
    assert_contains(test_run_ok("%s lcov", export), "TN:from_100ms_to_300ms\n");
    assert_contains(test_run_ok("%s cobertura", export), "from 100 ms to 300 ms");
    test_run_ok("%s pprof-executions | gzip -d | grep -aq 'from 100 ms to 300 ms'", export);
    assert_contains(test_run_ok("blockpipe export trace --format lcov"), "TN:\n");
    assert_contains(test_run("blockpipe report trace --tree").err, "no stacks");
}
END_TEST

START_TEST(counts_of_an_unknown_mode_are_skipped)
{
    bp_writer draft;
    begin_app(&draft, "/src/app.lua");
    Bp__Function novel = draft_function(9, "novel", 90);
    novel.counts = (Bp__Counts)7;
    draft_describe(&draft, &novel);
    draft_counts(&draft, 10, 9, LIST(uint64_t, 1, 2, 3, 4, 5));
    draft_early_exit(&draft, 9, 0, 1);
    draft_counts(&draft, 20, 2, LIST(uint64_t, 6, 6));
    draft_save(&draft, "later");
    const cJSON *report = complete_report("later");
    ck_assert_uint_eq(calls_of(report, "load"), 6);
    ck_assert(cJSON_IsNull(json_member(report_function(report, "novel"), "calls")));
    ck_assert(cJSON_IsNull(json_member(report_function(report, "novel"), "early_exits")));
    assert_contains(json_text(report, "notice"), "upgrade");
}
END_TEST

/* ---- A long-lived store ---- */

static void append(bp_writer *draft, const char *path)
{
    ck_assert_int_eq(bp_writer_flush(draft), 0);
    FILE *file = fopen(path, "ab");
    fwrite(draft->output.bytes, 1, draft->output.size, file);
    ck_assert_int_eq(fclose(file), 0);
    bp_buffer_clear(&draft->output);
}

static void add_weight(void *user, uint32_t function, uint64_t time_ns, uint64_t weight_ns)
{
    (void)function, (void)time_ns;
    *(uint64_t *)user += weight_ns;
}

/* There are enough samples for the history to outgrow its buffer, with a scratch file or without.
 */
START_TEST(a_growing_file_is_followed)
{
    enum { STEP = 50000 };
    setenv("TMPDIR", _i ? "/nonexistent" : ".", 1);
    bp_writer draft;
    begin_app(&draft, "/src/app.lua");
    append(&draft, "live");
    trace_file *file = NULL;
    ck_assert_int_eq(trace_file_follow("live", &file, NULL), 0);
    profile_watch *watch = profile_watch_create(trace_file_store(file));
    replay_position position = {0};
    uint64_t replayed_ns = 0;
    for (uint64_t start = 0; start < 3 * STEP; start += STEP) {
        for (uint64_t ms = start; ms < start + STEP; ms++)
            draft_sample(&draft, 1, ms, false, STACK(ms % 4 ? LOAD : PARSE, MAIN));
        append(&draft, "live");
        ck_assert_int_eq(trace_file_read_more(file, NULL), 0);
        profile *latest = profile_store_query(trace_file_store(file),
                                              &(profile_selection){.from_ns = start * MS});
        ck_assert_uint_eq(function_named(latest, "Text:parse")->self.samples, STEP / 4);
        profile_destroy(latest);
        ck_assert_uint_eq(profile_watch_update(watch, &(profile_selection){0})->time.samples,
                          start + STEP);
        profile_watch_replay(watch, &position, add_weight, &replayed_ns, NULL);
        ck_assert_uint_eq(replayed_ns, (start + STEP - 1) * MS);
    }
    profile_watch_destroy(watch);
    trace_file_close(file);
    bp_writer_fini(&draft);
}
END_TEST

START_TEST(a_report_is_narrowed_by_process)
{
    handmade trace = {.version = 6, .pointer_size = 8};
    handmade_begin(&trace);
    handmade_type(&trace, 1, "Microsoft-DotNETCore-SampleProfiler", 0, "", NULL);
    for (uint32_t thread = 1; thread <= 2; thread++) {
        handmade_thread(&trace, thread, 500 + thread, "main");
        for (uint64_t ms = 0; ms < 2 * thread; ms++)
            handmade_event(&trace, 1, thread, ms, STACK(0x100));
    }
    handmade_end(&trace);
    test_write_bytes("both", trace.bytes.bytes, trace.bytes.size);
    bp_buffer_fini(&trace.bytes);
    test_run_ok("blockpipe merge both -o merged");
    ck_assert_uint_eq(json_number(report_of("both --process 502"), "sample_count"), 4);
    ck_assert_uint_eq(json_number(report_of("both --process 502"), "pid"), 502);
    ck_assert_uint_eq(json_number(report_of("merged --process 501"), "sample_count"), 2);
    assert_contains(test_run_ok("blockpipe report merged"), "3.00 ms           502");
    assert_contains(test_run("blockpipe report both --process 9").err, "no process matches '9'");
}
END_TEST

START_TEST(one_file_is_one_module_however_it_was_spelled)
{
    bp_writer draft;
    begin_app(&draft, "/src//lib/.././app.lua");
    draft_save(&draft, "app");
    ck_assert_str_eq(json_text(report_function(test_report("app"), "main"), "path"),
                     "/src/app.lua");
}
END_TEST

/* ---- Trees ---- */

static void save_calls(void)
{
    bp_writer draft;
    begin_app(&draft, "/src/app.lua");
    draft_sample(&draft, 1, 0, false, STACK(PARSE, LOAD, MAIN));
    draft_sample(&draft, 1, 50, false, STACK(LOAD, PARSE, PARSE, MAIN));
    draft_sample(&draft, 1, 80, false, STACK(LOAD, MAIN));
    draft_sample(&draft, 1, 100, false, NULL, 0);
    draft_save(&draft, "calls");
}

START_TEST(the_tree_shows_who_calls_whom)
{
    save_calls();
    assert_contains(
        test_run_ok("blockpipe report calls --tree"),
        "  100.0%   100 ms                  main                                  app.lua:10\n"
        "   70.0%  70.0 ms  20.0%  20.0 ms   load                                 app.lua:20\n"
        "   50.0%  50.0 ms  50.0%  50.0 ms    Text:parse                          app.lua:30\n"
        "   30.0%  30.0 ms                   Text:parse                           app.lua:30\n");
    assert_contains(test_run_ok("blockpipe report calls --tree --top 2"), "and 4 more call paths");
}
END_TEST

static const char *outline_of(const cJSON *nodes)
{
    const char *outline = "";
    const cJSON *node;
    cJSON_ArrayForEach (node, nodes)
        outline = test_format("%s%d %s %d; ", outline, (int)json_number(node, "depth"),
                              json_text(node, "name"), (int)(json_number(node, "total_ns") / MS));
    return outline;
}

START_TEST(callers_and_callees_count_a_recursive_sample_once)
{
    save_calls();
    const cJSON *report = report_of("calls --callers parse");
    ck_assert_str_eq(outline_of(json_member(report, "callers")),
                     "0 Text:parse 80; 1 load 50; 2 main 50; 1 main 30; ");
    ck_assert_str_eq(outline_of(json_member(report, "callees")),
                     "0 Text:parse 80; 1 Text:parse 30; 2 load 30; ");
    assert_contains(test_run_ok("blockpipe report calls --callers parse"), "its callers");
    assert_one_line_error(test_run("blockpipe report calls --callers laod"), 1, "'load'?");
}
END_TEST

START_TEST(a_hot_functions_caller_comes_before_the_framework)
{
    bp_writer draft;
    begin_app(&draft, "/src/app.lua");
    draft_sample(&draft, 1, 0, false, STACK(PARSE, LOAD, WORKER, MAIN));
    draft_sample(&draft, 1, 90, false, STACK(PARSE, WORKER, MAIN));
    draft_sample(&draft, 1, 100, false, NULL, 0);
    draft_save(&draft, "app");
    assert_contains(test_run_ok("blockpipe report app --top 2"), "  load  ");
    const cJSON *functions = json_member(test_report("app"), "functions");
    ck_assert_str_eq(json_text(cJSON_GetArrayItem(functions, 3), "name"), "load");
}
END_TEST

START_TEST(a_line_is_shown_with_its_own_file)
{
    bp_writer draft;
    begin_app(&draft, "/bin/Shop.dll");
    Bp__Function function = draft_function(5, "Fetch", 12);
    function.source_path = "C:\\src\\Cart.cs";
    draft_describe(&draft, &function);
    draft_sample(&draft, 1, 0, false, STACK(0x5000));
    draft_sample(&draft, 1, 10, false, NULL, 0);
    draft_save(&draft, "shop");
    assert_contains(test_run_ok("blockpipe report shop"), "Fetch     Cart.cs:12");

    trace_file *file = NULL;
    ck_assert_int_eq(trace_file_open("shop", NULL, &file, NULL), 0);
    top_table table = {0};
    top_table_add(&table, trace_file_profile(file), 10 * MS, 0);
    ck_assert_str_eq(table.rows.items[0].place, "Cart.cs:12");
    top_table_fini(&table);
    trace_file_close(file);
}
END_TEST

/* ---- Idle threads ---- */

/* Thread 1 is a pool's worker: it computes, blocks in the middle of its work, and parks. */
static void save_server(bool has_worker)
{
    bp_writer draft;
    begin_app(&draft, "/lib/concurrent/futures/thread.py");
    if (has_worker) {
        draft_sample(&draft, 1, 0, false, STACK(PARSE, WORKER));
        draft_sample(&draft, 1, 10, true, STACK(LOAD, WORKER));
        draft_sample(&draft, 1, 40, true, STACK(WORKER));
        draft_sample(&draft, 1, 100, true, NULL, 0);
    }
    draft_sample(&draft, 2, 0, true, STACK(MAIN));
    draft_sample(&draft, 2, 100, true, NULL, 0);
    draft_save(&draft, "server");
}

START_TEST(every_view_gives_a_function_the_same_share)
{
    save_server(true);
    assert_contains(test_run_ok("blockpipe report server --callers load"), "75.0%  30.0 ms  load");
    assert_contains(test_run_ok("blockpipe report server --callers load --idle"), "15.0%  30.0 ms");
    const char *text = test_run_ok("blockpipe annotate server");
    assert_contains(text, "75.0%   75.0%     20");
    assert_contains(text, "100.0%     40");
    assert_contains(text, "shares leave out 160 ms of idle time");
    assert_contains(test_run_ok("blockpipe annotate server --idle"), "15.0%   15.0%     20");
    assert_lacks(test_run_ok("blockpipe export server -f flamegraph --function _worker"),
                 "\"idle_ns\":[60000000");
}
END_TEST

START_TEST(views_lead_with_the_threads_that_work)
{
    save_server(true);
    const char *text = test_run_ok("blockpipe report server --top 1");
    assert_contains(text, "160 ms (80.0%) of waiting for work is folded away");
    assert_contains(text, "75.0%  30.0 ms  30.0 ms  75.0%  30.0 ms      0       0  load");
    assert_contains(test_run_ok("blockpipe report server --top 1 --idle"), "  main  ");
    assert_contains(test_run_ok("blockpipe export server -f flamegraph"),
                    "\"idle_ns\":[160000000,");
    ck_assert_str_eq(json_text(json_member(test_report("server"), "functions")->child, "name"),
                     "main");
}
END_TEST

START_TEST(a_process_that_only_waits_shows_where)
{
    save_server(false);
    const char *text = test_run_ok("blockpipe report server");
    assert_lacks(text, "folded away");
    assert_contains(text, "100.0%  100 ms   100 ms");
}
END_TEST

/* Thread 1 sleeps for 1,000 ms, and is seen running for 10 ms there and for some more elsewhere. */
static const struct {
    uint64_t stray_ms;
    bool has_worker;
    uint64_t idle_ms;
} sleepers[] = {{0, true, 1000}, {4, true, 1000}, {6, true, 0}, {4, false, 0}};

START_TEST(a_sleeper_is_idle_in_spite_of_stray_samples)
{
    bp_writer draft;
    begin_app(&draft, "/src/app.lua");
    draft_sample(&draft, 1, 0, true, STACK(LOAD, MAIN));
    draft_sample(&draft, 1, 1000, false, STACK(LOAD, MAIN));
    draft_sample(&draft, 1, 1010, false, STACK(MAIN));
    draft_sample(&draft, 1, 1010 + sleepers[_i].stray_ms, false, NULL, 0);
    if (sleepers[_i].has_worker) {
        draft_sample(&draft, 2, 0, false, STACK(PARSE));
        draft_sample(&draft, 2, 100, false, NULL, 0);
    }
    draft_save(&draft, "sleeper");
    trace_file *file = NULL;
    trace_file_open("sleeper", &(trace_file_options){.selection.folds_idle = true}, &file, NULL);
    const profile *result = trace_file_profile(file);
    ck_assert_uint_eq(result->idle.ns, sleepers[_i].idle_ms * MS);
    ck_assert_uint_eq(function_named(result, "load")->self.ns, (1010 - sleepers[_i].idle_ms) * MS);
    trace_file_close(file);
}
END_TEST

START_TEST(the_gaps_of_dotnet_in_a_browser_are_the_hosts)
{
    bp_writer draft;
    bp_writer_init(&draft, NULL,
                   &(bp_writer_header){.start_ticks = DRAFT_START_TICKS,
                                       .ticks_per_second = 1000 * MS,
                                       .processor_count = 1,
                                       .sampling_interval_ns = 5 * MS,
                                       .pointer_size = _i ? 4 : 8});
    draft_sample(&draft, 1, 0, false, NULL, 0);
    draft_sample(&draft, 1, 20, false, NULL, 0);
    draft_sample(&draft, 1, 2020, false, NULL, 0);
    profile *result = draft_profile(&draft, NULL);
    ck_assert_uint_eq(result->time.samples, 3);
    ck_assert_uint_eq(result->time.ns, 2020 * MS);
    ck_assert_uint_eq(result->time.waiting_ns, _i ? 1995 * MS : 0);
    if (_i)
        ck_assert_uint_eq(function_named(result, "[host]")->self.ns, 1995 * MS);
    profile_destroy(result);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("queries");
    TCase *ranges = test_case(suite, "ranges");
    tcase_add_test(ranges, a_range_holds_no_count_from_outside_it);
    tcase_add_loop_test(ranges, every_view_names_what_its_counts_cover, 0, 4);
    tcase_add_test(ranges, files_name_what_their_counts_cover);
    tcase_add_test(ranges, counts_of_an_unknown_mode_are_skipped);
    TCase *store = test_case(suite, "store");
    tcase_add_loop_test(store, a_growing_file_is_followed, 0, 2);
    tcase_add_test(store, a_report_is_narrowed_by_process);
    tcase_add_test(store, one_file_is_one_module_however_it_was_spelled);
    TCase *views = test_case(suite, "views");
    tcase_add_test(views, the_tree_shows_who_calls_whom);
    tcase_add_test(views, callers_and_callees_count_a_recursive_sample_once);
    tcase_add_test(views, a_hot_functions_caller_comes_before_the_framework);
    tcase_add_test(views, a_line_is_shown_with_its_own_file);
    tcase_add_test(views, views_lead_with_the_threads_that_work);
    tcase_add_test(views, every_view_gives_a_function_the_same_share);
    tcase_add_test(views, a_process_that_only_waits_shows_where);
    tcase_add_loop_test(views, a_sleeper_is_idle_in_spite_of_stray_samples, 0,
                        BP_COUNT_OF(sleepers));
    tcase_add_loop_test(views, the_gaps_of_dotnet_in_a_browser_are_the_hosts, 0, 2);
    return suite;
}
