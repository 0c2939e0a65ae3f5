/* Traces recorded afresh from .NET, against TraceEvent. */
#include "tests/profile/expectations.h"

#define TRACE "fresh.nettrace"
#define SAMPLES "Microsoft-DotNETCore-SampleProfiler:0:5"
#define RUNTIME ",Microsoft-Windows-DotNETRuntime:0x100003801D"

static const char *peer;

static void record(const char *providers, const char *settings, const char *arguments)
{
    test_run_ok("DOTNET_EnableEventPipe=1 DOTNET_EventPipeOutputStreaming=1 "
                "DOTNET_EventPipeOutputPath=" TRACE " DOTNET_EventPipeConfig=%s %s dotnet '%s' %s",
                providers, settings, peer, arguments);
}

static cJSON *agreed_report(void)
{
    cJSON *report = test_report(TRACE);
    assert_report_agrees(report, test_json(test_run_ok("dotnet '%s' summarize " TRACE, peer)),
                         true);
    return report;
}

START_TEST(many_threads_named_by_the_rundown)
{
    record(SAMPLES RUNTIME ":4", "", "crowd 24 400000 " TRACE);
    ck_assert_uint_gt(json_number(agreed_report(), "sample_count"), 1000);
}
END_TEST

START_TEST(methods_compiled_several_times_and_named_as_they_load)
{
    record(SAMPLES RUNTIME ":5",
           "DOTNET_TC_BackgroundWorkerTimeoutMs=1 DOTNET_TC_CallCountingDelayMs=0",
           "crowd 24 1000000 " TRACE);
    report_function(agreed_report(), "TracePeer.Crowd.Serve(unsigned int64)");
}
END_TEST

/* Each generated method runs after the one before, whatever address it was given. */
START_TEST(generated_methods_keep_their_own_samples)
{
    record(_i == 0 ? SAMPLES RUNTIME ":5" : SAMPLES RUNTIME ":4", "", "churn 30");
    size_t size = 0;
    const char *bytes = test_read_file(TRACE, &size);
    profile *churn = profile_of(bytes, size, NULL);
    size_t sampled = 0;
    for (size_t index = 0; index < churn->functions.count; index++)
        sampled += strstr(churn->functions.items[index].name, "dynamicClass.Round") != NULL;
    ck_assert_uint_ge(sampled, 15);
    profile_destroy(churn);
    if (_i == 0)
        agreed_report();
}
END_TEST

START_TEST(exceptions_and_waits_for_locks_go_to_their_functions)
{
    const cJSON *truth =
        test_json(test_run_ok("blockpipe collect -o " TRACE " -- dotnet '%s' troubles", peer));
    const cJSON *report = complete_report(TRACE);
    ck_assert_uint_eq(
        json_number(report_function(report, "TracePeer.Troubles.Refuse()"), "self_exceptions"),
        100);
    assert_contains(test_run_ok("blockpipe report " TRACE " --measure exceptions"),
                    "30  System.FormatException");
    uint64_t waited_ns =
        json_number(report_function(report, "TracePeer.Troubles.Queue()"), "self_contention_ns");
    ck_assert_uint_ge(waited_ns, 299000000);
    ck_assert_uint_le(waited_ns, json_number(truth, "waited_ns"));
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("dotnet");
    peer = test_deps_path("trace-peer/TracePeer.dll");
    test_require(test_file_exists(peer), "TraceEvent is not installed");
    Suite *suite = suite_create("traceevent");
    TCase *tests = test_case(suite, "traceevent");
    tcase_add_test(tests, many_threads_named_by_the_rundown);
    tcase_add_test(tests, methods_compiled_several_times_and_named_as_they_load);
    tcase_add_loop_test(tests, generated_methods_keep_their_own_samples, 0, 2);
    tcase_add_test(test_case(suite, "measures"),
                   exceptions_and_waits_for_locks_go_to_their_functions);
    return suite;
}
