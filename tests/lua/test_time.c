/* Time goes to the function that spent it. */
#include <stdlib.h>
#include <string.h>

#include "support/lua_test.h"

/* Each test runs on blockpipe-lua with either driver, and on plain Lua with the module. */
#define SETUP_COUNT (DRIVER_COUNT + 1)

static char *record_program(int setup, const char *options, const char *name, const char *argument)
{
    use_driver(setup % DRIVER_COUNT);
    const char *interpreter = lua_build(setup < DRIVER_COUNT ? OWN_BUILD : STOCK_BUILD);
    return record(options, test_format("%s '%s' %s", interpreter, lua_program(name), argument));
}

static double nanoseconds(const cJSON *report, const char *name, const char *key)
{
    return (double)json_number(report_function(report, name), key);
}

static double heavy_percent(void)
{
    cJSON *report = test_report(TRACE);
    double heavy = nanoseconds(report, "heavy", "self_ns");
    return 100 * heavy / (heavy + nanoseconds(report, "light", "self_ns"));
}

START_TEST(three_to_one_work_comes_out_within_three_points)
{
    char *measured = record_program(_i, "--interval 250us", "three_to_one", "");
    double heavy = strtod(measured, &measured);
    double light = strtod(measured, NULL);
    ck_assert_double_eq_tol(heavy_percent(), 100 * heavy / (heavy + light), 3);
}
END_TEST

/* Sampling only at calls and branches would give 50. The margin is for a busy machine, where one
 * sample stands for a whole wait for the processor. */
START_TEST(code_without_branches_gets_its_share)
{
    record_program(_i, "--counts none --interval 250us", "straight", "");
    ck_assert_double_eq_tol(heavy_percent(), 75, 14);
}
END_TEST

START_TEST(a_long_c_call_keeps_its_time)
{
    static const char *const calls[][3] = {{"busy", "builds", "string.rep"},
                                           {"blocked", "reads", "file:read"}};
    const char *const *call = calls[_i / SETUP_COUNT];
    char *measured = record_program(_i % SETUP_COUNT, "", "long_call", call[0]);
    double in_call = strtod(measured, &measured);
    double after_call = strtod(measured, NULL);
    double tolerance = 0.03 * (in_call + after_call);
    cJSON *report = test_report(TRACE);
    ck_assert_double_eq_tol(nanoseconds(report, call[1], "total_ns"), in_call, tolerance);
    ck_assert_double_eq_tol(nanoseconds(report, "afterwards", "total_ns"), after_call, tolerance);
    ck_assert_double_gt(nanoseconds(report, call[2], "self_ns"), in_call / 4);
    ck_assert_ptr_null(strstr(folded_stacks(TRACE), "_UBOX"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lua.time");
    TCase *cases = test_case(suite, "time");
    tcase_add_loop_test(cases, three_to_one_work_comes_out_within_three_points, 0, SETUP_COUNT);
    tcase_add_loop_test(cases, code_without_branches_gets_its_share, 0, SETUP_COUNT);
    tcase_add_loop_test(cases, a_long_c_call_keeps_its_time, 0, 2 * SETUP_COUNT);
    return suite;
}
