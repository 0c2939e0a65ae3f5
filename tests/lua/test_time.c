/* Time goes to the function that spent it. The clock is the test's, so the machine's load has no
 * part in the results. */
#include "support/lua_test.h"

/* Each test runs on blockpipe-lua with either driver, and on plain Lua with the module. */
#define SETUP_COUNT (DRIVER_COUNT + 1)

static const cJSON *run_clocked(int setup, const char *name, const char *clock)
{
    use_driver(setup % DRIVER_COUNT);
    test_run_ok("'%s' '%s' %s",
                test_program(setup < DRIVER_COUNT ? "lua-clocked" : "plain-clocked"),
                lua_program(name), clock);
    return complete_report(TRACE);
}

static double milliseconds(const cJSON *report, const char *name, const char *key)
{
    return (double)json_number(report_function(report, name), key) / 1e6;
}

/* A stretch may gain or lose the one sample at its end. */
START_TEST(long_c_calls_give_their_callers_three_to_one)
{
    const cJSON *report = run_clocked(_i, "three_to_one", "");
    ck_assert_double_eq_tol(milliseconds(report, "heavy", "total_ns"), 600, 1.5);
    ck_assert_double_eq_tol(milliseconds(report, "light", "total_ns"), 200, 1.5);
    ck_assert_double_eq_tol(milliseconds(report, "pass", "self_ns"), 800, 1.5);
}
END_TEST

/* Sampling only at calls and branches would give 50. Every sample weighs the same. Runs add up,
 * since one whose ticker was kept waiting has few samples in the two functions. */
START_TEST(code_without_branches_gets_its_share)
{
    double heavy = 0;
    double light = 0;
    while (heavy + light < 800) {
        const cJSON *report = run_clocked(_i, "straight", "steps");
        heavy += milliseconds(report, "heavy", "self_ns");
        light += milliseconds(report, "light", "self_ns");
    }
    ck_assert_double_eq_tol(100 * heavy / (heavy + light), 75, 8);
}
END_TEST

START_TEST(freeing_a_large_buffer_is_part_of_the_function_that_filled_it)
{
    test_write_file("fill.lua", "while os.clock() < 0.1 do local _ = string.rep('x', 1 << 22) end");
    use_driver(_i % DRIVER_COUNT);
    record("--interval 100us",
           test_format("%s fill.lua", lua_build(_i < DRIVER_COUNT ? OWN_BUILD : STOCK_BUILD)));
    assert_contains(folded_stacks(TRACE), "string.rep");
    assert_lacks(folded_stacks(TRACE), "_UBOX");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lua.time");
    TCase *cases = test_case(suite, "time");
    tcase_add_loop_test(cases, long_c_calls_give_their_callers_three_to_one, 0, SETUP_COUNT);
    tcase_add_loop_test(cases, code_without_branches_gets_its_share, 0, SETUP_COUNT);
    tcase_add_loop_test(cases, freeing_a_large_buffer_is_part_of_the_function_that_filled_it, 0,
                        SETUP_COUNT);
    return suite;
}
