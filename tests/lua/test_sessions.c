/* Attaching to and leaving an interpreter that is already running. */
#include <signal.h>
#include <stdlib.h>

#include "support/lua_test.h"

static test_process *start_inspected_console(void)
{
    return start_console(test_format("'%s'", test_program("lua-embedded")));
}

static void assert_steps(const char *trace, uint64_t calls, uint64_t fourths)
{
    cJSON *report = test_report(trace);
    ck_assert_uint_eq(calls_of(report, "console.step"), calls);
    ck_assert_uint_eq(count_at_line(report, "console.step", 6), fourths);
}

START_TEST(three_overlapping_sessions_each_count_their_own_stretch)
{
    test_process *console = start_console("blockpipe-lua");
    run_line(console, "work(1000000)");
    test_process *first = attach(console, "first.nettrace", "");
    run_line(console, "work(4)");
    test_process *second = attach(console, "second.nettrace", "--counts calls --interval 5ms");
    run_line(console, "work(40)");
    test_process *third = attach(console, "third.nettrace", "--filter console.step");
    run_line(console, "work(400)");
    detach(first);
    run_line(console, "work(4000)");
    detach(third);
    run_line(console, "work(40000)");
    detach(second);
    run_line(console, "work(400000)");

    assert_steps("first.nettrace", 444, 111);
    assert_steps("third.nettrace", 4400, 1100);
    ck_assert_uint_eq(calls_of(test_report("second.nettrace"), "console.step"), 44440);
    ck_assert_uint_eq(calls_of(test_report("first.nettrace"), "console.exists"), 0);
}
END_TEST

START_TEST(counting_starts_and_stops_inside_running_code)
{
    use_driver(_i);
    test_run_ok("blockpipe-lua '%s'", lua_program("toggles"));
    cJSON *report = test_report("loop.nettrace");
    ck_assert_uint_eq(calls_of(report, "leaf"), 250);
    ck_assert_uint_eq(count_at_line(report, "counted_between", 16), 250);
    ck_assert_uint_eq(calls_of(report, "counted_between"), 0);

    report = test_report("nested.nettrace");
    ck_assert_uint_eq(count_at_line(report, "outer_loop", 34), 6);
    ck_assert_uint_eq(calls_of(report, "leaf"), 6 + 20);
    ck_assert_uint_eq(calls_of(report, "sleeper"), 0);
    ck_assert_uint_eq(count_at_line(report, "sleeper", 24), 20);
}
END_TEST

START_TEST(switching_in_the_oddest_places_changes_no_output)
{
    const char *script = lua_program("switches");
    use_driver(_i / BUILD_COUNT);
    ck_assert_str_eq(test_run_ok("%s '%s'", lua_build(_i % BUILD_COUNT), script),
                     test_run_ok("'%s' '%s' dry", test_program("plain-lua"), script));
    ck_assert(cJSON_IsTrue(json_member(test_report("switched.nettrace"), "complete")));
}
END_TEST

/* Each loop calls nothing, so only an interrupt or a countdown can stop it. */
START_TEST(attaches_to_a_loop_that_never_calls_or_returns)
{
    static const char *const loops[] = {"while true do end", "repeat n = n + 1 until n < 0",
                                        "for i = 1, math.huge do end"};
    use_driver(_i % DRIVER_COUNT);
    test_process *lua = test_start("blockpipe-lua -e 'local function spin(n) %s end "
                                   "print(\"ready\") io.flush() spin(0)'",
                                   loops[_i / DRIVER_COUNT]);
    test_wait_for_out(lua, "ready");
    test_run_ok("blockpipe collect -p %d -o " TRACE " --duration 50ms", (int)lua->pid);
    cJSON *report = test_report(TRACE);
    uint64_t entries = 0;
    const cJSON *block;
    cJSON_ArrayForEach (block, json_member(report_function(report, "spin"), "blocks"))
        entries += json_number(block, "count");
    ck_assert_uint_gt(entries, 0);
    ck_assert_uint_eq(calls_of(report, "spin"), 0);
    ck_assert_uint_gt(json_number(report_function(report, "spin"), "self_samples"), 0);
}
END_TEST

START_TEST(toggling_does_not_deepen_the_c_stack)
{
    test_write_file("toggle.lua", "local function probe() local counted, _, depth = inspect() "
                                  "return counted, depth end\n"
                                  "local _, first_depth = probe()\n"
                                  "for _ = 1, 50 do\n"
                                  "  local recording = require('blockpipe').record('r.nettrace')\n"
                                  "  assert(probe())\n"
                                  "  recording:stop()\n"
                                  "  local counted, depth = probe()\n"
                                  "  assert(not counted and depth == first_depth)\n"
                                  "end\n");
    test_run_ok("'%s' toggle.lua", test_program("lua-embedded"));
}
END_TEST

START_TEST(a_stalled_reader_loses_samples_but_no_count)
{
    test_process *console = start_console("blockpipe-lua");
    test_process *collector = attach(console, TRACE, "--interval 50us");
    kill(collector->pid, SIGSTOP);
    /* Stacks that are deep and never the same fill any buffer soon. */
    run_line(console, "function sink(depth) if depth == 0 then return work(2000) end "
                      "if math.random(2) == 1 then return 1 + sink(depth - 1) end "
                      "return 2 + sink(depth - 1) end");
    const char *rounds = run_line(console, "local rounds, deadline = 0, os.clock() + 1 "
                                           "repeat sink(1000) rounds = rounds + 1 "
                                           "until os.clock() > deadline print(rounds)");
    kill(collector->pid, SIGCONT);
    detach(collector);
    uint64_t steps = 2000 * strtoull(rounds, NULL, 10);
    assert_steps(TRACE, steps, steps / 4);
    ck_assert_uint_gt(json_number(test_report(TRACE), "lost_events"), 0);
}
END_TEST

static bool has_counted_steps(uint64_t calls)
{
    test_result result = test_run("blockpipe report --json " TRACE);
    cJSON *step =
        result.status ? NULL : report_find_function(test_json(result.out), "console.step");
    return step && cJSON_GetNumberValue(json_member(step, "calls")) == (double)calls;
}

START_TEST(a_killed_interpreter_leaves_a_readable_trace)
{
    test_process *console = start_console("blockpipe-lua");
    test_process *collector = attach(console, TRACE, "");
    run_line(console, "work(4000)");
    wait_until(has_counted_steps(4000));
    kill(console->pid, SIGKILL);
    ck_assert_int_eq(test_finish(collector).status, 0);
    assert_steps(TRACE, 4000, 1000);
    ck_assert(cJSON_IsFalse(json_member(test_report(TRACE), "complete")));
}
END_TEST

static bool probes_are(test_process *console, const char *expected)
{
    return strcmp(run_line(console, "local counted, sampled = inspect() print(counted, sampled)"),
                  expected) == 0;
}

START_TEST(the_interpreter_outlives_a_killed_collector_and_drops_its_probes)
{
    test_process *console = start_inspected_console();
    ck_assert(probes_are(console, "false\tfalse\n"));
    test_process *collector = attach(console, TRACE, "");
    run_line(console, "work(4000)");
    ck_assert(probes_are(console, "true\ttrue\n"));
    wait_until(has_counted_steps(4000));
    kill(collector->pid, SIGKILL);
    wait_until(probes_are(console, "false\tfalse\n"));
    assert_steps(TRACE, 4000, 1000);
    ck_assert(cJSON_IsFalse(json_member(test_report(TRACE), "complete")));
}
END_TEST

START_TEST(every_way_of_ending_completes_the_stream)
{
    static const struct {
        const char *line;
        int status;
    } endings[] = {{"os.exit(7)\n", 7}, {"os.exit(true, true)\n", 0}, {"error('over')\n", 1}};
    test_process *console = start_console("blockpipe-lua");
    test_process *collector = attach(console, TRACE, "");
    test_send(console, test_format("work(40) %s", endings[_i].line));
    ck_assert_int_eq(test_finish(console).status, endings[_i].status);
    ck_assert_int_eq(test_finish(collector).status, 0);
    assert_steps(TRACE, 40, 10);
    ck_assert(cJSON_IsTrue(json_member(test_report(TRACE), "complete")));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lua.sessions");
    TCase *switching = test_case(suite, "switching");
    tcase_add_test(switching, three_overlapping_sessions_each_count_their_own_stretch);
    tcase_add_loop_test(switching, counting_starts_and_stops_inside_running_code, 0, DRIVER_COUNT);
    tcase_add_loop_test(switching, attaches_to_a_loop_that_never_calls_or_returns, 0,
                        3 * DRIVER_COUNT);
    tcase_add_loop_test(switching, switching_in_the_oddest_places_changes_no_output, 0,
                        BUILD_COUNT * DRIVER_COUNT);
    tcase_add_test(switching, toggling_does_not_deepen_the_c_stack);
    TCase *faults = test_case(suite, "faults");
    tcase_add_test(faults, a_stalled_reader_loses_samples_but_no_count);
    tcase_add_test(faults, a_killed_interpreter_leaves_a_readable_trace);
    tcase_add_test(faults, the_interpreter_outlives_a_killed_collector_and_drops_its_probes);
    tcase_add_loop_test(faults, every_way_of_ending_completes_the_stream, 0, 3);
    return suite;
}
