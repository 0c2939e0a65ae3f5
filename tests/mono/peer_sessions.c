/* Stack samples, attaching, and stock dotnet-trace. */
#include "tests/pgo/workloads.h"

#define SPIN "Cases.Program.Spin()"
#define RECURSE "Cases!Cases.Program.Recurse(int32);"
#define PGO_PROVIDER "Microsoft-Windows-DotNETRuntime:0x1F000080018:5"

static char *folded(const char *trace)
{
    test_run_ok("blockpipe export %s --format folded -o stacks.txt", trace);
    return test_read_file("stacks.txt", NULL);
}

/* Spin runs after an exception has passed a filter at each of four levels of recursion. */
START_TEST(stacks_are_right_after_an_exception_and_in_a_native_call)
{
    test_run_ok(
        "blockpipe collect --counts %s -o run.nettrace -- blockpipe-mono Cases/Cases.dll work 50",
        _i ? "none" : "blocks");
    char *stacks = folded("run.nettrace");
    assert_contains(stacks, "Work();" RECURSE RECURSE RECURSE "Cases!" SPIN " ");
    ck_assert_uint_eq(count_occurrences(stacks, SPIN), 1);
    assert_contains(
        stacks,
        "Work();Cases!Cases.Program.Rest(int32);mscorlib!System.Threading.Thread.Sleep(int32);");
    cJSON *report = test_report("run.nettrace");
    const cJSON *sleep = report_function(report, "System.Threading.Thread.SleepInternal");
    ck_assert_uint_gt(json_number(sleep, "self_ns"), 0);
    ck_assert(cJSON_IsNull(json_member(sleep, "calls")));
    /* A thread that enters or leaves the call runs, or waits for a processor. */
    ck_assert_uint_gt(json_number(sleep, "self_waiting_ns"), json_number(sleep, "self_ns") / 2);
    ck_assert_uint_eq(json_number(report_function(report, SPIN), "self_waiting_ns"), 0);
}
END_TEST

/* Mono reports this internal call under its own name, and Sleep's under its wrapper's. */
START_TEST(time_in_a_wait_handle_is_waiting)
{
    test_write_file("wait.cs", "class App { static void Main() { "
                               "new System.Threading.AutoResetEvent(false).WaitOne(300); } }");
    test_run_ok("mcs wait.cs && blockpipe collect --counts none -o run.nettrace -- blockpipe-mono "
                "wait.exe");
    const cJSON *wait =
        report_function(test_report("run.nettrace"), "System.Threading.WaitHandle.Wait_internal");
    ck_assert_uint_gt(json_number(wait, "self_waiting_ns"), 0);
}
END_TEST

static bool catches_a_whole_round(const test_process *server)
{
    test_run_ok("blockpipe collect -p %d --duration 300ms -o run.nettrace", server->pid);
    const cJSON *spin = report_function(test_report("run.nettrace"), SPIN);
    return json_number(spin, "calls") > 1 && json_number(spin, "self_samples") > 0;
}

START_TEST(a_running_program_can_be_attached_to_again_and_again)
{
    test_process *server = test_start("blockpipe-mono Cases/Cases.dll serve");
    test_wait_for_out(server, "ready");
    for (int i = 0; i < 2; i++) {
        wait_until(catches_a_whole_round(server));
        const cJSON *entry = report_function(test_report("run.nettrace"),
                                             "Cases.Program.Main(class System.String[])");
        ck_assert_uint_eq(json_number(entry, "calls"), 0);
        assert_contains(folded("run.nettrace"), "[entered earlier];Cases!Cases.Program.Work();");
    }
    test_close_input(server);
    ck_assert_int_eq(test_finish(server).status, 0);
}
END_TEST

START_TEST(asking_for_more_than_the_launch_allows_says_how_to_get_it)
{
    test_process *server = test_start("blockpipe-mono --counts=calls Cases/Cases.dll serve");
    test_wait_for_out(server, "ready");
    test_result result = test_run(
        "blockpipe collect -p %d --counts blocks --duration 100ms -o run.nettrace", server->pid);
    assert_contains(result.err, "--counts=blocks");
}
END_TEST

static void trace_with_stock_tool(const char *providers, const char *command)
{
    test_run_ok("dotnet-trace collect --providers %s -o stock.nettrace -- blockpipe-mono %s",
                providers, command);
}

START_TEST(dotnet_trace_gets_the_counts_in_dotnets_form)
{
    trace_with_stock_tool(PGO_PROVIDER, "Cases/Cases.dll generics");
    record_blocks("own.nettrace", "blockpipe-mono", "Cases/Cases.dll generics");
    test_run_ok("blockpipe export own.nettrace -o own.pgo.txt && blockpipe export stock.nettrace "
                "-o stock.pgo.txt");
    char *expected = test_run_ok("sort own.pgo.txt");
    ck_assert_uint_eq(count_occurrences(expected, "@@@"), 22);
    ck_assert_str_eq(test_run_ok("sort stock.pgo.txt"), expected);
    ck_assert_uint_eq(test_run("grep -qa 'B.l.o.c.k.p.i.p.e' stock.nettrace").status, 1);
}
END_TEST

START_TEST(dotnet_trace_names_the_sampled_methods)
{
    trace_with_stock_tool("Microsoft-DotNETCore-SampleProfiler," PGO_PROVIDER,
                          "Cases/Cases.dll work 50");
    assert_contains(test_run_ok("dotnet-trace report stock.nettrace topN -n 20"), "Program.Spin()");
    const cJSON *spin = report_function(test_report("stock.nettrace"), SPIN);
    ck_assert_uint_eq(json_number(spin, "calls"), 50);
    ck_assert_uint_gt(json_number(spin, "self_samples"), 0);
}
END_TEST

/* Sanitizers do not see into Mono, which frees its side before the last session ends. */
START_TEST(the_end_of_a_session_touches_nothing_that_mono_has_freed)
{
    test_run_ok("blockpipe-mono Cases/Cases.dll flow");
    test_result result =
        test_run("blockpipe collect --interval 20ms -o run.nettrace -- valgrind "
                 "--undef-value-errors=no --fair-sched=yes --smc-check=all-non-file "
                 "blockpipe-mono Cases/Cases.dll flow");
    ck_assert_int_eq(result.status, 0);
    assert_contains(result.err, "ERROR SUMMARY");
    assert_lacks(result.err, "free'd");
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("dotnet-trace");
    test_require_program("valgrind");
    Suite *suite = suite_create("mono sessions");
    TCase *tests = workload_case(suite, "sessions");
    tcase_add_loop_test(tests, stacks_are_right_after_an_exception_and_in_a_native_call, 0, 2);
    tcase_add_test(tests, time_in_a_wait_handle_is_waiting);
    tcase_add_test(tests, a_running_program_can_be_attached_to_again_and_again);
    tcase_add_test(tests, asking_for_more_than_the_launch_allows_says_how_to_get_it);
    tcase_add_test(tests, dotnet_trace_gets_the_counts_in_dotnets_form);
    tcase_add_test(tests, dotnet_trace_names_the_sampled_methods);
    tcase_add_test(tests, the_end_of_a_session_touches_nothing_that_mono_has_freed);
    return suite;
}
