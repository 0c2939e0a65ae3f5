/* `require "blockpipe"`, built into blockpipe-lua and as the module for stock Lua. */
#include "support/lua_test.h"

static test_result run_script(int build, const char *script)
{
    test_write_file("app.lua", test_format("local blockpipe = require('blockpipe')\n"
                                           "local function step() end\n%s",
                                           script));
    return test_run("%s -W app.lua", lua_build(build));
}

static char *run_script_ok(int build, const char *script)
{
    test_result result = run_script(build, script);
    ck_assert_msg(result.status == 0 && !result.err[0], "%s", result.err);
    return result.out;
}

START_TEST(a_recording_holds_its_own_stretch_however_it_ends)
{
    run_script_ok(_i, "local calls = {counts = 'calls', interval = 0.01}\n"
                      "step()\n"
                      "local stopped = assert(blockpipe.record('stopped', calls))\n"
                      "step() step()\n"
                      "assert(stopped:stop()) assert(stopped:stop())\n"
                      "pcall(function()\n"
                      "  local _ <close> = blockpipe.record('closed', calls)\n"
                      "  step() step() step() error('')\n"
                      "end)\n"
                      "blockpipe.record('dropped', calls)\n"
                      "collectgarbage() collectgarbage() step()\n");
    const char *traces[] = {"dropped", "stopped", "closed"};
    for (size_t index = 0; index < BP_COUNT_OF(traces); index++) {
        ck_assert_uint_eq(calls_of(test_report(traces[index]), "step"), 1 + index);
        ck_assert(cJSON_IsTrue(json_member(test_report(traces[index]), "complete")));
    }
}
END_TEST

START_TEST(mistakes_are_named)
{
    ck_assert_str_eq(run_script_ok(_i, "print(blockpipe.record('no/such/folder'))"),
                     "nil\tno/such/folder: No such file or directory\t2\n");
    assert_contains(run_script(_i, "blockpipe.record('t', {count = 'calls'})").err,
                    "unknown option 'count'");
    assert_contains(run_script(_i, "blockpipe.record('t', {counts = 'all'})").err,
                    "'none', 'calls', 'blocks' or 'covered'");
    assert_contains(run_script(_i, "blockpipe.record('t', {interval = '1ms'})").err,
                    "number of seconds");
    assert_contains(run_script(_i, "blockpipe.record('t', {interval = 61})").err, "to 60");
    ck_assert(!test_file_exists("t"));
}
END_TEST

START_TEST(the_slowest_frame_shows_what_it_ran)
{
    run_script_ok(_i, "local function stalls() io.popen('sleep 0.1'):close() end\n"
                      "blockpipe.frame_begin('unrecorded') blockpipe.frame_end()\n"
                      "local _ <close> = blockpipe.record('" TRACE "')\n"
                      "blockpipe.frame_begin() step()\n"
                      "blockpipe.frame_begin('checkout') stalls()\n"
                      "blockpipe.frame_end()\n");
    const char *slowest = test_run_ok("blockpipe report " TRACE " --slowest 2");
    assert_contains(slowest, "checkout");
    assert_contains(slowest, "file:close");
    assert_lacks(slowest, "unrecorded");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lua.library");
    TCase *cases = test_case(suite, "library");
    tcase_add_loop_test(cases, a_recording_holds_its_own_stretch_however_it_ends, 0, BUILD_COUNT);
    tcase_add_loop_test(cases, mistakes_are_named, 0, BUILD_COUNT);
    tcase_add_loop_test(cases, the_slowest_frame_shows_what_it_ran, 0, BUILD_COUNT);
    return suite;
}
