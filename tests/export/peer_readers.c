#include <stdlib.h>

#include "tests/export/made_trace.h"
#include "tests/export/readers.h"

enum { HOSTILE, HOSTILE_DOTNET, REAL_LUA, TRACE_COUNT };

static void write_trace(int kind)
{
    if (kind == REAL_LUA)
        record_lua("in.nettrace", test_source_path("tests/export/workload.lua"));
    else
        make_hostile_trace("in.nettrace", kind == HOSTILE_DOTNET);
}

START_TEST(pprof_has_the_reports_totals)
{
    write_trace(_i);
    assert_pprof_agrees("in.nettrace");
}
END_TEST

START_TEST(speedscope_has_the_reports_totals)
{
    write_trace(_i);
    assert_speedscope_agrees("in.nettrace");
}
END_TEST

START_TEST(speedscope_takes_a_callee_that_becomes_its_callers_sibling)
{
    static const made_function functions[] = {
        {"main", .line = 1}, {"outer", .line = 2}, {"inner", .line = 3}};
    static const made_samples samples[] = {
        {"0 1 2", .count = 3}, {"0 2 1", .count = 5}, {"0 1", .count = 7}};
    make_trace("in.nettrace", &(made_trace){MADE_FUNCTIONS(functions), MADE_SAMPLES(samples)});
    assert_speedscope_agrees("in.nettrace");
}
END_TEST

START_TEST(pprof_shows_threads_states_and_losses)
{
    write_trace(HOSTILE);
    test_run_ok("blockpipe export in.nettrace -o time.pb.gz");
    assert_contains(test_run_ok("go tool pprof -comments time.pb.gz"), "3 samples of ");
    assert_contains(test_run_ok("go tool pprof -top -tagfocus=state=waiting time.pb.gz"),
                    "accounting for 13ms");
    assert_contains(test_run_ok("go tool pprof -top -tagfocus='thread=Thread..0[1]' time.pb.gz"),
                    "accounting for 49ms");
}
END_TEST

START_TEST(pprof_has_every_execution)
{
    write_trace(REAL_LUA);
    uint64_t executions = 0;
    const cJSON *function;
    const cJSON *block;
    const cJSON *functions = json_member(test_report("in.nettrace"), "functions");
    cJSON_ArrayForEach (function, functions)
        cJSON_ArrayForEach (block, json_member(function, "blocks"))
            executions += json_number(block, "count");
    test_run_ok("blockpipe export in.nettrace -o in.executions.pb.gz");
    char *top = test_run_ok("go tool pprof -top -lines -nodefraction=0 in.executions.pb.gz");
    assert_contains(top, "Type: executions");
    assert_contains(top, test_format("100%% of %llu total", (unsigned long long)executions));
    assert_contains(top, "workload.lua:4\n");
    assert_lacks(top, "never_called");
}
END_TEST

START_TEST(genhtml_has_the_reports_functions)
{
    write_trace(REAL_LUA);
    int listed = 0;
    int entered = 0;
    const cJSON *function;
    const cJSON *functions = json_member(test_report("in.nettrace"), "functions");
    cJSON_ArrayForEach (function, functions) {
        if (cJSON_GetArraySize(json_member(function, "blocks")) > 0) {
            listed++;
            entered += json_number(function, "calls") > 0;
        }
    }
    ck_assert_int_eq(entered, listed - 1);
    test_run_ok("blockpipe export in.nettrace -o in.info");
    test_result html = test_run("genhtml in.info -o pages");
    ck_assert_msg(html.status == 0 && html.err[0] == '\0', "genhtml said: %s", html.err);
    assert_contains(html.out, test_format("(%d of %d functions)", entered, listed));
    char *tracefile = test_read_file("in.info", NULL);
    assert_contains(html.out, test_format("(%ld of %ld lines)",
                                          strtol(strstr(tracefile, "\nLH:") + 4, NULL, 10),
                                          strtol(strstr(tracefile, "\nLF:") + 4, NULL, 10)));
}
END_TEST

START_TEST(genhtml_takes_hostile_names)
{
    write_trace(HOSTILE);
    test_run_ok("seq 30 > app.lua; blockpipe export in.nettrace --source-root . -o in.info");
    char *summary = test_run_ok("genhtml in.info -o pages");
    assert_contains(summary, "(10 of 10 functions)");
    assert_contains(summary, "(10 of 11 lines)");
}
END_TEST

Suite *test_suite(void)
{
    require_readers();
    test_require_program("genhtml");
    Suite *suite = suite_create("readers");
    TCase *stacks = test_case(suite, "stacks");
    tcase_add_loop_test(stacks, pprof_has_the_reports_totals, 0, TRACE_COUNT);
    tcase_add_loop_test(stacks, speedscope_has_the_reports_totals, 0, TRACE_COUNT);
    tcase_add_test(stacks, speedscope_takes_a_callee_that_becomes_its_callers_sibling);
    tcase_add_test(stacks, pprof_shows_threads_states_and_losses);
    TCase *counts = test_case(suite, "counts");
    tcase_add_test(counts, pprof_has_every_execution);
    tcase_add_test(counts, genhtml_has_the_reports_functions);
    tcase_add_test(counts, genhtml_takes_hostile_names);
    return suite;
}
