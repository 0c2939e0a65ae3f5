#include "tests/export/made_trace.h"

START_TEST(dotnet_trace_reads_a_merged_trace)
{
    static const made_function methods[] = {{"Render", .path = "/app/Game.dll"}};
    static const made_samples samples[] = {{"0", .count = 50}};
    make_trace("dotnet",
               &(made_trace){MADE_FUNCTIONS(methods), MADE_SAMPLES(samples), .like_dotnet = true});
    record_lua("lua", test_source_path("tests/export/workload.lua"));
    test_run_ok("blockpipe merge dotnet lua -o sum.nettrace");
    test_run_ok("dotnet-trace convert sum.nettrace --format speedscope");
    char *converted = test_read_file("sum.speedscope.json", NULL);
    assert_contains(converted, "!Space.Render()");
    assert_contains(converted, "workload.lua!workload.spin(line 2)");
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("dotnet-trace");
    Suite *suite = suite_create("merge_dotnet_trace");
    tcase_add_test(test_case(suite, "convert"), dotnet_trace_reads_a_merged_trace);
    return suite;
}
