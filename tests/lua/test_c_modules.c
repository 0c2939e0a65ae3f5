/* What C modules do to an interpreter, in both builds. */
#include "support/lua_test.h"

START_TEST(an_error_that_jumps_over_resumes_leaves_true_stacks)
{
    const char *command = test_format("%s '%s'", lua_build(_i), lua_program("jumped_resumes"));
    ck_assert_str_eq(record("--interval 100us", command), "nil\n");
    folded_stacks(TRACE);
    const char *stacks = test_run_ok("sed 's/[^;]*!//g; s/^/>/' stacks");
    assert_contains(stacks, ">main chunk;afterwards;spin");
    assert_contains(stacks, ">main chunk;coroutine.wrap;spin");
    assert_contains(stacks, ">main chunk;coroutine.wrap;calls_back;afterwards;spin");
}
END_TEST

START_TEST(a_forked_child_counts_only_its_own_work)
{
    use_driver(_i / BUILD_COUNT);
    test_write_file("app.lua", "local function step() end\n"
                               "local function work(n) for _ = 1, n do step() end end\n"
                               "coroutine.wrap(function()\n"
                               "  work(5)\n"
                               "  local id, status = require('native').in_child(function()\n"
                               "    work(70)\n"
                               "  end)\n"
                               "  assert(status == 0 and os.rename(id .. '.trace', 'child'))\n"
                               "  work(300)\n"
                               "end)()\n");
    test_run_ok("BLOCKPIPE_OUTPUT={pid}.trace BLOCKPIPE_COUNTS=calls %s app.lua && "
                "mv *.trace parent",
                lua_build(_i % BUILD_COUNT));
    ck_assert_uint_eq(calls_of(test_report("parent"), "step"), 305);
    ck_assert_uint_eq(calls_of(test_report("child"), "step"), 70);
}
END_TEST

START_TEST(calls_missed_for_a_cleared_hook_are_marked_approximate)
{
    test_write_file("app.lua", "local function step() end\n"
                               "step()\n"
                               "if ... then require('native').clear_hook() end\n"
                               "step()\n");
    record("--counts calls", test_format("%s app.lua", lua_build(STOCK_BUILD)));
    assert_contains(test_run_ok("blockpipe report " TRACE), " 1  main chunk");
    record("--counts calls", test_format("%s app.lua clear", lua_build(STOCK_BUILD)));
    assert_contains(test_run_ok("blockpipe report " TRACE), "~1  main chunk");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lua.c_modules");
    TCase *cases = test_case(suite, "c_modules");
    tcase_add_loop_test(cases, an_error_that_jumps_over_resumes_leaves_true_stacks, 0, BUILD_COUNT);
    tcase_add_loop_test(cases, a_forked_child_counts_only_its_own_work, 0,
                        BUILD_COUNT * DRIVER_COUNT);
    tcase_add_test(cases, calls_missed_for_a_cleared_hook_are_marked_approximate);
    return suite;
}
