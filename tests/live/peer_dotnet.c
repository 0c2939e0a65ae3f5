/* The collector against the real .NET runtime, with dotnet-trace as a second reader. */
#include <signal.h>

#include "tests/live/programs.h"
#include "tests/live/terminal.h"

#define CLASSIFY "Workload.Program.Classify(int32)"
#define PRECOMPILED_LATE                                                                           \
    "System.Number.FormatBigInteger(bool,value class System.Numerics.BigInteger,class "            \
    "System.String,value class System.ReadOnlySpan`1<wchar>,class "                                \
    "System.Globalization.NumberFormatInfo,value class System.Span`1<wchar>,int32&,bool&)"

static const char *as_dotnet_trace_sees_it(const char *stem)
{
    test_run_ok("dotnet-trace convert %s.nettrace --format speedscope", stem);
    return test_read_file(test_format("%s.speedscope.json", stem), NULL);
}

START_TEST(a_running_process_is_listed_and_recorded)
{
    const char *name = unique_name();
    test_run_ok("mkdir other");
    start_workload("env TMPDIR=$PWD/other", name);
    assert_contains(json_text(listed_process(name), "runtime"), ".NET 10.");
    test_process *collector = start_collect(test_format("--name %s -o out.nettrace", name));
    wait_until(figure_in("out.nettrace", CRUNCH, "total_samples") >= 20);
    assert_lacks(finish_collect(collector, SIGINT), "warning");
    cJSON *report = test_report("out.nettrace");
    ck_assert(cJSON_IsTrue(json_member(report, "complete")));
    ck_assert_uint_eq(json_number(report, "lost_events"), 0);
    assert_contains(test_run_ok("dotnet-trace report out.nettrace topN -n 20 --inclusive"),
                    "Program.Crunch()");
}
END_TEST

START_TEST(a_killed_process_leaves_its_names)
{
    /* The late method must stay precompiled, so that no load event names it. */
    test_process *process = start_workload("env DOTNET_TC_CallCounting=0", "");
    test_process *collector = start_collect(test_format("-p %d -o out.nettrace", process->pid));
    wait_until(figure_in("out.nettrace", CRUNCH, "total_samples") >= 20);
    test_send(process, "go on\n");
    wait_until(figure_in("out.nettrace", PRECOMPILED_LATE, "total_samples") >= 20);
    /* At a cut end TraceEvent drops what it still holds for sorting, so the name must not be last.
     */
    uint64_t when_named = json_number(test_report("out.nettrace"), "sample_count");
    wait_until(json_number(test_report("out.nettrace"), "sample_count") >= when_named + 1000);
    kill(process->pid, SIGKILL);
    assert_contains(finish_collect(collector, 0), "is cut");
    ck_assert(!is_complete("out.nettrace"));
    const char *theirs = as_dotnet_trace_sees_it("out");
    assert_contains(theirs, CRUNCH);
    assert_contains(theirs, "System.Number.FormatBigInteger("); /* its JSON escapes the rest */
}
END_TEST

START_TEST(each_rotated_file_has_its_names)
{
    test_process *process = start_workload("", "");
    test_process *collector =
        start_collect(test_format("-p %d --rotate 1s -o out.nettrace", process->pid));
    test_wait_for_err(collector, "Wrote out.0002.nettrace");
    finish_collect(collector, SIGINT);
    cJSON *report = test_report("out.0002.nettrace");
    ck_assert(cJSON_IsTrue(json_member(report, "complete")));
    ck_assert_uint_eq(json_number(report, "lost_events"), 0);
    ck_assert_uint_gt(json_number(report_function(report, CRUNCH), "total_samples"), 0);
    assert_contains(test_run_ok("dotnet-trace report out.0002.nettrace topN -n 20 --inclusive"),
                    "Program.Crunch()");
}
END_TEST

START_TEST(dotnet_trace_reads_a_providers_rotated_file)
{
    test_process *worker = start_worker("", "spin");
    test_process *collector =
        start_collect(test_format("-p %d --rotate 500ms -o out.nettrace", worker->pid));
    test_wait_for_err(collector, "Wrote out.0002.nettrace");
    finish_collect(collector, SIGINT);
    kill(worker->pid, SIGKILL);
    assert_contains(as_dotnet_trace_sees_it("out.0002"), "obey");
}
END_TEST

START_TEST(a_launched_program_is_counted_exactly)
{
    test_result result = test_run("blockpipe collect --counts blocks -o out -- %s count 1000000",
                                  workload_command());
    ck_assert_int_eq(result.status, 7);
    ck_assert_str_eq(result.out, "1750000\n");
    const cJSON *blocks = json_member(report_function(test_report("out"), CLASSIFY), "blocks");
    static const uint64_t expected[] = {1000000, 250000, 750000};
    ck_assert_int_eq(cJSON_GetArraySize(blocks), 3);
    for (int index = 0; index < 3; index++)
        ck_assert_uint_eq(json_number(cJSON_GetArrayItem(blocks, index), "count"), expected[index]);
}
END_TEST

START_TEST(counts_on_attach_are_refused)
{
    test_process *process = start_workload("", "");
    assert_one_line_error(test_run("blockpipe collect -p %d --counts blocks -o out", process->pid),
                          1, "only if told to at its start");
    ck_assert(!test_file_exists("out"));
}
END_TEST

START_TEST(a_tree_of_dotnet_and_lua_is_recorded)
{
    test_write_file("wrapper", test_format("%s count 4; %s 5; %s count 8", workload_command(),
                                           worker_command(), workload_command()));
    test_result result = test_run("blockpipe collect -o first -- sh wrapper");
    ck_assert_int_eq(result.status, 7);
    ck_assert_str_eq(result.out, "7\nready\ndid 5\n14\n");
    test_run("blockpipe collect --all --counts calls -o tree.nettrace -- sh wrapper");
    test_run_ok("blockpipe merge tree.*.nettrace -o merged");
    ck_assert_uint_eq(figure_in("merged", CLASSIFY, "calls"), 12);
    ck_assert_uint_eq(figure_in("merged", "work", "calls"), 5);
}
END_TEST

START_TEST(a_program_that_outlives_its_wrapper_is_resumed_and_recorded)
{
    const char *out = test_run_ok(
        "blockpipe collect --counts calls -o out -- sh -c \"%s count 4 &\"", workload_command());
    ck_assert_str_eq(out, "7\n");
    ck_assert_uint_eq(figure_in("out", CLASSIFY, "calls"), 4);
}
END_TEST

START_TEST(a_program_that_starts_after_the_collector_has_gone_is_resumed)
{
    test_write_file("wrapper", test_format("mkfifo go; (read x < go; %s count 4 > sum) & exec %s",
                                           workload_command(), worker_command()));
    test_process *collector = start_collect("-o out -- sh wrapper");
    test_close_input(collector);
    finish_collect(collector, 0);
    test_run_ok("touch sum; echo > go");
    wait_until(strcmp(test_read_file("sum", NULL), "7\n") == 0);
    wait_until(test_run("ls blockpipe-*").status != 0);
}
END_TEST

START_TEST(a_slow_wrapper_is_awaited_aloud)
{
    test_process *collector =
        test_start("blockpipe collect -o out -- sh -c \"read x; %s count 4\"", workload_command());
    test_wait_for_err(collector, "Nothing is recorded yet");
    test_send(collector, "\n");
    ck_assert_int_eq(test_finish(collector).status, 7);
    ck_assert(is_complete("out"));
}
END_TEST

START_TEST(an_interrupt_at_the_terminal_leaves_a_whole_trace)
{
    start_on_terminal(test_format("blockpipe collect -o out -- %s spin; echo status $?; read x",
                                  workload_command()));
    type_and_see("", "ready");
    assert_lacks(type_and_see(CTRL_C, "status 130"), "warning");
    ck_assert(is_complete("out"));
}
END_TEST

START_TEST(a_server_that_is_stopped_delivers_its_counts)
{
    start_on_terminal(test_format(
        "blockpipe collect --counts blocks -o out -- %s serve 12; echo status $?; read x",
        workload_command()));
    type_and_see("", "ready");
    if (_i == 1)
        kill(foreground_job(), SIGTERM);
    assert_lacks(type_and_see(_i == 0 ? CTRL_C : "", "status 0"), "warning");
    ck_assert_uint_eq(figure_in("out", CLASSIFY, "calls"), 12);
}
END_TEST

START_TEST(more_providers_bring_their_events)
{
    static const char wanted[] = "E\0v\0e\0n\0t\0C\0o\0u\0n\0t\0e\0r\0s";
    test_process *process = start_workload("", "");
    test_process *collector = start_collect(
        test_format("-p %d -o out --buffersize 16 --providers "
                    "'Microsoft-Windows-DotNETRuntime:0x1:Informational,System.Runtime:0:1:"
                    "EventCounterIntervalSec=0.1'",
                    process->pid));
    size_t size = 0;
    const char *bytes = NULL;
    wait_until((bytes = test_read_file("out", &size)) &&
               memmem(bytes, size, wanted, sizeof wanted));
    finish_collect(collector, SIGTERM);
    ck_assert_uint_gt(figure_in("out", CRUNCH, "total_samples"), 0);
}
END_TEST

START_TEST(top_names_what_runs)
{
    test_process *process = start_workload("", "");
    test_process *top = test_start("blockpipe top -p %d --refresh 200ms", process->pid);
    test_wait_for_out(top, "-  Program.Crunch  Program.cs:");
    finish_collect(top, SIGTERM);
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("dotnet-trace");
    test_require_program("blockpipe-lua");
    require_workload();
    Suite *suite = suite_create("dotnet");
    TCase *tests = test_case(suite, "attach");
    tcase_add_test(tests, a_running_process_is_listed_and_recorded);
    tcase_add_test(tests, a_killed_process_leaves_its_names);
    tcase_add_test(tests, counts_on_attach_are_refused);
    tcase_add_test(tests, more_providers_bring_their_events);
    tcase_add_test(tests, top_names_what_runs);
    tests = test_case(suite, "rotate");
    tcase_add_test(tests, each_rotated_file_has_its_names);
    tcase_add_test(tests, dotnet_trace_reads_a_providers_rotated_file);
    tests = test_case(suite, "launch");
    tcase_add_test(tests, a_launched_program_is_counted_exactly);
    tcase_add_test(tests, a_tree_of_dotnet_and_lua_is_recorded);
    tcase_add_test(tests, a_program_that_outlives_its_wrapper_is_resumed_and_recorded);
    tcase_add_test(tests, a_slow_wrapper_is_awaited_aloud);
    tests = test_case(suite, "stop");
    tcase_add_test(tests, a_program_that_starts_after_the_collector_has_gone_is_resumed);
    tcase_add_test(tests, an_interrupt_at_the_terminal_leaves_a_whole_trace);
    tcase_add_loop_test(tests, a_server_that_is_stopped_delivers_its_counts, 0, 2);
    return suite;
}
