/* The web view in headless browsers. The drive_*.cjs scripts do the clicking. */
#include <signal.h>

#include "tests/export/made_trace.h"
#include "tests/live/programs.h"
#include "tests/profile/drafts.h"
#include "tests/web/client.h"

#define VIEW "tests/web/drive_view.cjs"
#define MISHAPS "tests/web/drive_mishaps.cjs"

static test_process *start_browser(const char *script, const char *scenario, const served *server,
                                   const char *pids)
{
    return test_start("node '%s' %s '%s' %s", test_source_path(script), scenario, server->url,
                      pids);
}

static void expect_success(test_process *browser)
{
    test_result result = test_finish(browser);
    ck_assert_msg(result.status == 0, "%.1500s", result.err);
}

/* For a scenario that needs nothing from the test while it runs. */
static void play(const char *script, const char *scenario, const char *serve_arguments)
{
    served server = serve_start(serve_arguments);
    expect_success(start_browser(script, scenario, &server, ""));
    serve_stop(&server);
}

static void record_worker(const char *path, const char *counts, unsigned steps)
{
    test_run_ok("cp '%s' . && echo work %u | BLOCKPIPE_OUTPUT=%s BLOCKPIPE_COUNTS=%s blockpipe-lua "
                "worker.lua",
                test_source_path("tests/web/worker.lua"), steps, path, counts);
}

/* ---- What it offers ---- */

START_TEST(from_attach_to_download)
{
    test_use_browser(_i);
    served server = serve_start("");
    test_process *worker = worker_start("");
    test_process *browser = start_browser(VIEW, "live", &server, test_format("%d", worker->pid));
    test_wait_for_out(browser, "attached");
    worker_do(worker, "work 1000");
    test_wait_for_out(browser, "saw the first counts");
    worker_do(worker, "spin 0.3");
    worker_do(worker, "work 2000");
    test_wait_for_out(browser, "downloaded");
    serve_stop(&server);
    expect_success(browser);

    cJSON *report = test_report("saved.nettrace");
    ck_assert(cJSON_IsTrue(json_member(report, "complete")));
    ck_assert_uint_eq(json_number(report_function(report, "step"), "calls"), 3000);
    test_run_ok("blockpipe export saved.nettrace --format folded -o - | cmp - saved.folded");
}
END_TEST

START_TEST(files_open_by_operand_picker_and_drop)
{
    record_worker("run.nettrace", "blocks", 100);
    play(VIEW, "files", "run.nettrace");
}
END_TEST

static void record_game(void)
{
    test_run_ok("cp '%s' . && blockpipe collect --memory --counts blocks -o game.nettrace -- "
                "blockpipe-lua game.lua",
                test_source_path("tests/web/game.lua"));
}

START_TEST(measures_branches_callers_and_slow_frames_are_shown)
{
    test_use_browser(_i);
    record_game();
    play(VIEW, "measures", "game.nettrace");
}
END_TEST

START_TEST(the_address_keeps_the_view_but_not_the_token)
{
    test_use_browser(_i);
    record_game();
    play(VIEW, "address", "game.nettrace");
}
END_TEST

START_TEST(a_heap_shows_what_keeps_a_type_alive)
{
    test_process *game =
        test_start("blockpipe-lua '%s' wait", test_source_path("tests/web/game.lua"));
    test_wait_for_out(game, "ready");
    test_run_ok("blockpipe heap -p %d -o heap.nettrace", game->pid);
    play(VIEW, "heap", "heap.nettrace");
}
END_TEST

START_TEST(recordings_and_ranges_are_compared)
{
    made_function functions[] = {{"read", .line = 1},
                                 {"sign", .line = 5},
                                 {"send", .line = 9},
                                 {"hash", .line = 13, .block_count = 1, .counts = {15}},
                                 {"legacy", .line = 20}};
    static const made_samples before[] = {
        {"0 3", .count = 2}, {"1 3", .count = 2}, {"2 3", .count = 2}, {"4", .count = 5}};
    static const made_samples after[] = {
        {"0 3", .count = 6}, {"1 3", .count = 6}, {"2 3", .count = 6}};
    make_trace("base.nettrace", &(made_trace){MADE_FUNCTIONS(functions), MADE_SAMPLES(before)});
    functions[3].counts[0] = 45;
    make_trace("new.nettrace", &(made_trace){functions, 4, MADE_SAMPLES(after)});
    play(VIEW, "comparison", "base.nettrace");
}
END_TEST

/* It runs for so long in a function of its own, and then awaits. */
static void put_task(bp_writer *draft, uint64_t id, const char *name, uint64_t running_ms,
                     uint64_t awaited_ms)
{
    Bp__Function function = draft_function(id, test_format("in_%s", name), (uint32_t)id);
    draft_describe(draft, &function);
    Bp__Task task = BP__TASK__INIT;
    task.id = id;
    task.name = (char *)name;
    Bp__Record record = BP__RECORD__INIT;
    SET_LIST(record, tasks, Bp__Task *, &task);
    uint64_t start_ms = 100 * id;
    bp_write_record(draft, draft_ticks(start_ms), &record);
    uint32_t stack = bp_writer_stack(draft, STACK(0x1000 * id));
    bp_write_sample(draft, &(bp_writer_sample){1, draft_ticks(start_ms), stack, false, id});
    if (awaited_ms > 0)
        bp_write_amount(draft, &(bp_writer_amount){BP__MEASURE__MEASURE_AWAIT, awaited_ms * MS,
                                                   .samples = 1, .thread = 1, .task = id,
                                                   .ticks = draft_ticks(start_ms), .stack = stack});
    draft_sample(draft, 1, start_ms + running_ms, false, NULL, 0);
}

START_TEST(processes_and_tasks_are_offered_by_their_work)
{
    bp_writer draft;
    draft_begin(&draft);
    draft_session(&draft, BP__COUNTS__COUNTS_NONE);
    draft_module(&draft, 1, "/src/shop.py", 0);
    put_task(&draft, 1, "sleeper", 1, 5000);
    put_task(&draft, 2, "Task-7", 5, 10);
    put_task(&draft, 3, "cruncher", 20, 0);
    put_task(&draft, 4, "Task-8", 5, 10);
    draft_sample(&draft, 2, 500, true, STACK(0x1000));
    draft_sample(&draft, 2, 60500, false, NULL, 0);
    draft_save(&draft, "tasks");
    test_run_ok("BLOCKPIPE_OUTPUT=busy blockpipe-lua -e 'while os.clock() < 0.2 do end' && "
                "blockpipe merge tasks busy -o in");
    play(VIEW, "workers", "in");
}
END_TEST

/* ---- Mishaps ---- */

START_TEST(a_second_click_does_nothing_and_a_discard_is_undone)
{
    served server = serve_start("");
    test_process *first = worker_start(""), *second = worker_start("");
    test_process *browser =
        start_browser(MISHAPS, "clicks", &server, test_format("%d %d", first->pid, second->pid));
    test_wait_for_out(browser, "attached again");
    kill(first->pid, SIGKILL);
    expect_success(browser);
    serve_stop(&server);
}
END_TEST

START_TEST(a_file_that_is_recorded_again_shows_one_run)
{
    record_worker("run.nettrace", "blocks", 100);
    record_worker("later.nettrace", "blocks", 8000);
    test_run_ok("truncate -s 1M run.nettrace later.nettrace"); /* so that no size gives it away */
    play(MISHAPS, "rewritten", "run.nettrace");
}
END_TEST

START_TEST(files_come_and_go_under_fitting_names)
{
    static const made_function functions[] = {{"main", .line = 1}};
    static const made_samples samples[] = {{"0", .count = 5}};
    make_trace("run.nettrace", &(made_trace){MADE_FUNCTIONS(functions), MADE_SAMPLES(samples)});
    test_run_ok("gzip -k run.nettrace");
    play(MISHAPS, "files", "");
}
END_TEST

START_TEST(threads_searches_and_narrow_windows_are_read_rightly)
{
    const made_function functions[] = {
        {"nap", "/app/render.lua", .line = 1},
        {"render", "/app/render.lua", .line = 5, .block_count = 1, .counts = {7}},
        {"[host]", .line = 9},
        {test_format("App.VeryLong%0300d.Run()", 0), "/app/render.lua", .line = 12}};
    static const made_samples samples[] = {{"0", .count = 90, .waiting = true},
                                           {"1", .count = 12, .thread = 1},
                                           {"2", .count = 10, .thread = 1},
                                           {"3", .count = 8, .thread = 1}};
    make_trace("in", &(made_trace){MADE_FUNCTIONS(functions), MADE_SAMPLES(samples)});
    play(MISHAPS, "threads", "in");
}
END_TEST

START_TEST(a_search_finds_a_box_that_is_too_narrow_to_show)
{
    const made_function functions[] = {{"bulk", "/app/a.lua", .line = 1},
                                       {"speck", "/app/a.lua", .line = 5}};
    static const made_samples samples[] = {{"0", .count = 9999}, {"1", .count = 1}};
    make_trace("in", &(made_trace){MADE_FUNCTIONS(functions), MADE_SAMPLES(samples)});
    play(MISHAPS, "speck", "in");
}
END_TEST

START_TEST(odd_traces_show_what_a_report_shows)
{
    record_worker("calls.nettrace", "calls", 100);
    bp_writer draft;
    draft_begin(&draft);
    static const double lengths[] = {5, 9, 3};
    for (size_t index = 0; index < BP_COUNT_OF(lengths); index++) {
        Bp__Reading reading = BP__READING__INIT;
        reading.name = "queue.length";
        reading.value = lengths[index];
        Bp__Record record = BP__RECORD__INIT;
        SET_LIST(record, readings, Bp__Reading *, &reading);
        bp_write_record(&draft, draft_ticks(1000 * index), &record);
    }
    draft_save(&draft, "gauges.nettrace");

    uint64_t frames[100]; /* as many as .NET keeps, and none with a name */
    for (size_t level = 0; level < BP_COUNT_OF(frames); level++)
        frames[level] = 0x1000;
    draft_begin(&draft);
    for (uint64_t ms = 1; ms < 5; ms++)
        draft_sample(&draft, 1, ms, false, frames, BP_COUNT_OF(frames));
    draft_save(&draft, "cut.nettrace");
    play(MISHAPS, "oddTraces", "");
}
END_TEST

START_TEST(a_long_file_opens_at_the_hot_line_and_a_namesake_not_at_all)
{
    test_run_ok("mkdir served other && echo 'return function() stranger() end' >served/util.lua && "
                "echo 'function helper() end' >other/util.lua && "
                "(echo 'function long()'; yes '' | head -7499; "
                "echo 'for _ = 1, 2e7 do end -- the hot line'; echo 'end long()'; "
                "echo 'dofile(\"other/util.lua\") helper()') >served/long.lua && "
                "blockpipe collect --counts blocks -o served/in -- blockpipe-lua served/long.lua");
    play(MISHAPS, "sources", "served/in --source-root served");
}
END_TEST

START_TEST(scrolling_reaches_every_function)
{
    test_write_file("many.lua", "for n = 1, 400 do load(('function f%d() end'):format(n))() end\n"
                                "for n = 1, 400 do for _ = n, 400 do _G['f' .. n]() end end\n");
    test_run_ok("blockpipe collect --counts calls -o in -- blockpipe-lua many.lua");
    play(MISHAPS, "manyFunctions", "in");
}
END_TEST

START_TEST(dotnet_gets_advice_about_the_page)
{
    served server = serve_start("");
    test_process *program = start_workload("", "");
    expect_success(start_browser(MISHAPS, "dotnet", &server, test_format("%d", program->pid)));
    serve_stop(&server);
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("blockpipe-lua");
    test_require_browsers();
    require_workload();
    Suite *suite = suite_create("view");
    TCase *both = test_case(suite, "both browsers");
    tcase_add_loop_test(both, from_attach_to_download, 0, TEST_BROWSER_COUNT);
    tcase_add_loop_test(both, measures_branches_callers_and_slow_frames_are_shown, 0,
                        TEST_BROWSER_COUNT);
    tcase_add_loop_test(both, the_address_keeps_the_view_but_not_the_token, 0, TEST_BROWSER_COUNT);
    TCase *offers = test_case(suite, "offers");
    tcase_add_test(offers, files_open_by_operand_picker_and_drop);
    tcase_add_test(offers, a_heap_shows_what_keeps_a_type_alive);
    tcase_add_test(offers, recordings_and_ranges_are_compared);
    tcase_add_test(offers, processes_and_tasks_are_offered_by_their_work);
    TCase *mishaps = test_case(suite, "mishaps");
    tcase_add_test(mishaps, a_second_click_does_nothing_and_a_discard_is_undone);
    tcase_add_test(mishaps, a_file_that_is_recorded_again_shows_one_run);
    tcase_add_test(mishaps, files_come_and_go_under_fitting_names);
    tcase_add_test(mishaps, threads_searches_and_narrow_windows_are_read_rightly);
    tcase_add_test(mishaps, a_search_finds_a_box_that_is_too_narrow_to_show);
    tcase_add_test(mishaps, odd_traces_show_what_a_report_shows);
    tcase_add_test(mishaps, a_long_file_opens_at_the_hot_line_and_a_namesake_not_at_all);
    tcase_add_test(mishaps, scrolling_reaches_every_function);
    tcase_add_test(mishaps, dotnet_gets_advice_about_the_page);
    return suite;
}
