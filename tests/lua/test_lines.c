/* Lines and branches where they are hard to get right: in a state that waits, in coroutines that
 * never finish, and in files that go by several names. */
#include <string.h>

#include "support/lua_test.h"

static const char *lcov(void)
{
    return test_run_ok("blockpipe export " TRACE " -f lcov");
}

static test_process *start_waiting(int build)
{
    test_write_file("serve.lua", "local function receive()\n"
                                 "    local line = io.stdin:read()\n"
                                 "    return line\n"
                                 "end\n"
                                 "print('ready') io.flush()\n"
                                 "local order = receive()\n"
                                 "print(order)\n");
    test_process *lua = test_start("%s serve.lua", lua_build(build));
    test_wait_for_out(lua, "ready");
    return lua;
}

static bool is_seen_waiting(const test_process *lua)
{
    test_run_ok("blockpipe collect -p %d -d 30ms -o " TRACE, lua->pid);
    return strstr(test_run_ok("blockpipe export " TRACE " -f folded"),
                  "serve.lua!main chunk;serve.lua!receive;[C]!file:read ");
}

START_TEST(a_state_that_was_blocked_before_the_attach_shows_where)
{
    test_process *lua = start_waiting(_i);
    wait_until(is_seen_waiting(lua));
    assert_lacks(test_run_ok("blockpipe annotate " TRACE " | grep 'read()\\|= receive'"), "#####");
    test_send(lua, "tea\n");
    ck_assert_str_eq(test_finish(lua).out, "ready\ntea\n");
}
END_TEST

START_TEST(the_rest_of_a_block_under_way_counts_when_it_runs)
{
    test_process *lua = start_waiting(OWN_BUILD);
    wait_until(is_seen_waiting(lua));
    test_process *collector = attach(lua, TRACE, "");
    test_send(lua, "tea\n");
    finish_collect(collector, 0);
    assert_contains(lcov(), "DA:3,1\n");
    assert_contains(lcov(), "DA:7,1\n");
    assert_lacks(test_run_ok("blockpipe annotate " TRACE), "#####");
}
END_TEST

START_TEST(what_a_suspended_coroutine_has_not_reached_has_not_run)
{
    static const char *const endings[] = {"task = nil collectgarbage()", "", "os.exit(0)"};
    test_write_file("parked.lua", test_format("task = coroutine.wrap(function()\n"
                                              "    coroutine.yield()\n"
                                              "    print('unreached')\n"
                                              "end)\n"
                                              "task()\n%s\n",
                                              endings[_i]));
    record("", "blockpipe-lua parked.lua");
    assert_contains(lcov(), "DA:2,1\nDA:3,0\n");
}
END_TEST

/* No block counts these arms: both lead to places that something else leads to. */
START_TEST(arms_that_share_their_targets_are_counted)
{
    test_write_file("arms.lua", "local hits = 0\n"
                                "for n = 1, 60 do\n"
                                "    if n % 2 == 0 or\n"
                                "        n % 3 == 0 then\n"
                                "        hits = hits + 1\n"
                                "    end\n"
                                "    for k = 1, n % 3 do\n"
                                "        if k == 2 then break end\n"
                                "        hits = hits + 1\n"
                                "    end\n"
                                "    hits = hits + 1\n"
                                "end\n");
    use_driver(_i);
    record("", "blockpipe-lua arms.lua");
    const char *taken =
        "blockpipe export " TRACE " -f lcov | grep '^BRDA:%d,' | cut -d, -f4 | xargs";
    ck_assert_str_eq(test_run_ok(taken, 4), "10 20\n");
    ck_assert_str_eq(test_run_ok(taken, 7), "60 40\n");
}
END_TEST

START_TEST(a_file_is_one_file_however_it_was_named)
{
    test_run_ok("mkdir code && ln -s code link");
    test_write_file("code/tax.lua", "return 19\n");
    test_write_file("main.lua", "dofile('code/tax.lua') dofile('code/../code//tax.lua')\n"
                                "dofile('link/tax.lua')\n"
                                "for _, name in ipairs({'code/tax.lua', '=code/tax.lua'}) do\n"
                                "    load(io.open('code/tax.lua'):read('a'), name)()\n"
                                "end\n");
    record("--counts calls", test_format("%s main.lua", lua_build(_i)));
    ck_assert_str_eq(test_run_ok("blockpipe report " TRACE " | grep tax.lua | grep -o ' 5 '"),
                     " 5 \n");
    assert_contains(test_run_ok("blockpipe annotate " TRACE), "return 19");
}
END_TEST

START_TEST(only_a_comment_excludes_lines)
{
    test_write_file("main.lua", "local text = [=[ ]]\n"
                                "-- luacov: disable\n"
                                "]=] --[[\n"
                                "-- luacov: disable\n"
                                "]] if not text then\n"
                                "    print('\\'[[') -- luacov: disable\n"
                                "    print(2)\r\n"
                                "    --luacov:enable\r\n"
                                "    print(3)\n"
                                "end\n");
    const cJSON *summary =
        test_json(test_run_ok("blockpipe coverage --json -- blockpipe-lua main.lua"));
    const cJSON *file = json_member(summary, "files")->child;
    ck_assert_str_eq(test_keep(cJSON_PrintUnformatted(json_member(file, "missing_lines"))), "[9]");
    ck_assert_uint_eq(json_number(file, "covered_lines"), 3);
}
END_TEST

START_TEST(trouble_reaches_standard_error_only_on_request)
{
    const char *command = test_format("TMPDIR=/dev/null/none %s -e 'x = 1'", lua_build(_i));
    ck_assert_str_eq(test_run("%s", command).err, "");
    assert_contains(test_run("BLOCKPIPE_VERBOSE=1 %s", command).err, "cannot attach");
    assert_contains(test_run("BLOCKPIPE_OUTPUT=/dev/null/trace %s", command).err, "cannot record");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lua.lines");
    TCase *cases = test_case(suite, "lines");
    tcase_add_loop_test(cases, a_state_that_was_blocked_before_the_attach_shows_where, 0,
                        BUILD_COUNT);
    tcase_add_test(cases, the_rest_of_a_block_under_way_counts_when_it_runs);
    tcase_add_loop_test(cases, what_a_suspended_coroutine_has_not_reached_has_not_run, 0, 3);
    tcase_add_loop_test(cases, arms_that_share_their_targets_are_counted, 0, DRIVER_COUNT);
    tcase_add_loop_test(cases, a_file_is_one_file_however_it_was_named, 0, BUILD_COUNT);
    tcase_add_test(cases, only_a_comment_excludes_lines);
    tcase_add_loop_test(cases, trouble_reaches_standard_error_only_on_request, 0, BUILD_COUNT);
    return suite;
}
