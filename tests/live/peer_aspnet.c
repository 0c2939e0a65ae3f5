/* A real ASP.NET server under load, against its own clock. */
#include <stdlib.h>

#include "tests/live/programs.h"

#define SERVICE "dotnet-service/Service.dll"
#define SLEPT_NS (10 * 200e6) /* in all requests */

enum { COMPUTE, BLOCK, NATIVE, ENDPOINTS };
enum { WALL, CPU, CLOCKS };

static const char *const functions[ENDPOINTS] = {
    "Service.Program.Compute()", "Service.Program.Block()", "Service.Program.Native()"};

/* Records the server while it answers, and gives what it says that each endpoint took. Each call
 * can gain or lose one gap between samples, which a busy machine widens, so the calls are long. */
static cJSON *record_under_load(const char *options, double spent_ns[CLOCKS][ENDPOINTS])
{
    test_process *server = test_start("dotnet '%s'", test_deps_path(SERVICE));
    const char *address = strtok(test_wait_for_out(server, " ready"), " ");
    test_process *collector = start_collect(test_format("-p %d %s -o out", server->pid, options));
    test_run_ok("for path in compute block native; do curl --noproxy '*' -sSf \"%s/$path?[1-10]\" "
                "& done; wait",
                address);
    detach(collector);
    test_send(server, "\n");
    char *next = strstr(test_wait_for_out(server, "done"), "spent ") + strlen("spent ");
    for (int clock = 0; clock < CLOCKS; clock++)
        for (int endpoint = 0; endpoint < ENDPOINTS; endpoint++)
            spent_ns[clock][endpoint] = strtod(next, &next);
    ck_assert(spent_ns[WALL][BLOCK] >= 0.9 * SLEPT_NS && spent_ns[CPU][COMPUTE] > 1e8);
    return complete_report("out");
}

static double total_ns(const cJSON *report, int endpoint)
{
    const cJSON *function = report_find_function(report, functions[endpoint]);
    return function ? (double)json_number(function, "total_ns") : 0;
}

START_TEST(each_endpoint_has_the_time_that_its_own_clock_gave)
{
    double spent_ns[CLOCKS][ENDPOINTS];
    const cJSON *report = record_under_load("", spent_ns);
    for (int endpoint = 0; endpoint < ENDPOINTS; endpoint++)
        ck_assert_double_eq_tol(total_ns(report, endpoint) / spent_ns[WALL][endpoint], 1, 0.1);
    /* A sample in the managed part of a stub has no name. */
    ck_assert_uint_lt(json_number(report, "unresolved_samples"),
                      json_number(report, "sample_count") / 200);
    const char *text = cJSON_PrintUnformatted(report);
    assert_contains(text, "\"Interop.[call into native code]\"");
    assert_contains(text, "\".NET TP Worker\"");
    cJSON_free((void *)text);
    assert_lacks(test_run_ok("dotnet-trace report out topN -n 50"), "Blockpipe/Record");
}
END_TEST

START_TEST(the_cpu_clock_keeps_native_work_and_drops_blocking)
{
    double spent_ns[CLOCKS][ENDPOINTS];
    const cJSON *report = record_under_load("--clock cpu", spent_ns);
    ck_assert_double_eq_tol(total_ns(report, COMPUTE) / spent_ns[CPU][COMPUTE], 1, 0.2);
    ck_assert_double_eq_tol(total_ns(report, NATIVE) / spent_ns[CPU][NATIVE], 1, 0.2);
    ck_assert_double_lt(total_ns(report, BLOCK), 0.2 * SLEPT_NS);
    assert_contains(test_run_ok("blockpipe report out"), "CPU time");
}
END_TEST

START_TEST(stack_shows_each_thread_by_name)
{
    test_process *server = test_start("dotnet '%s'", test_deps_path(SERVICE));
    test_wait_for_out(server, " ready");
    const char *stacks = test_run_ok("blockpipe stack -p %d", server->pid);
    assert_contains(stacks, test_format("Thread %d dotnet: ", server->pid));
    assert_contains(stacks, "Program.Main");
    assert_contains(stacks, "Kestrel Timer: ");
    assert_lacks(stacks, "    ?  ");
}
END_TEST

START_TEST(memory_brings_the_runtimes_counters)
{
    test_process *server = test_start("dotnet '%s'", test_deps_path(SERVICE));
    test_wait_for_out(server, " ready");
    start_collect(test_format("-p %d --memory -o out", server->pid));
    wait_until(strstr(test_run_ok("blockpipe report out --json"), "gc-heap-size"));
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("dotnet");
    test_require_program("curl");
    test_require_program("dotnet-trace");
    test_require(test_file_exists(test_deps_path(SERVICE)), "the ASP.NET server is not built");
    Suite *suite = suite_create("aspnet");
    TCase *tests = test_case(suite, "service");
    tcase_add_test(tests, each_endpoint_has_the_time_that_its_own_clock_gave);
    tcase_add_test(tests, the_cpu_clock_keeps_native_work_and_drops_blocking);
    tcase_add_test(tests, stack_shows_each_thread_by_name);
    tcase_add_test(tests, memory_brings_the_runtimes_counters);
    return suite;
}
