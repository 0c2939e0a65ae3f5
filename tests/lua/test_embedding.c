/* blockpipe-lua in the place of lua, its library in the place of liblua, and hard programs. */
#include <signal.h>
#include <stdlib.h>

#include "support/lua_test.h"

START_TEST(the_command_line_and_the_collector_behave_as_in_plain_lua)
{
    static const char *const commands[] = {
        "-v", "-e 'error({})'", "-W -e 'warn(\"w\")' missing.lua",
        "-i <<END\n1 + 1\nerror('x')\nEND",
        "-e 'for _ = 1, 9999 do coroutine.wrap(load\"\") end print(collectgarbage\"count\")'"};
    test_run_ok("mkdir a b && ln -s '%s' a/lua && ln -s \"$(command -v blockpipe-lua)\" b/lua",
                test_program("plain-lua"));
    test_result plain = test_run("cd a && BLOCKPIPE_LUA_SEED=1 ./lua %s", commands[_i]);
    test_result ours = test_run("cd b && BLOCKPIPE_LUA_SEED=1 ./lua %s", commands[_i]);
    ck_assert_int_eq(ours.status, plain.status);
    ck_assert_str_eq(ours.out, plain.out);
    ck_assert_str_eq(ours.err, plain.err);
}
END_TEST

START_TEST(ctrl_c_interrupts_a_counted_loop)
{
    test_process *lua = test_start("env BLOCKPIPE_OUTPUT=" TRACE " blockpipe-lua -e "
                                   "'print(\"ready\") io.flush() while true do end'");
    test_wait_for_out(lua, "ready");
    kill(lua->pid, SIGINT);
    assert_contains(test_finish(lua).err, "interrupted!");
    ck_assert(cJSON_IsTrue(json_member(test_report(TRACE), "complete")));
}
END_TEST

static uint64_t sum_of(const cJSON *report, const char *name, const char *key)
{
    const cJSON *function;
    uint64_t sum = 0;
    cJSON_ArrayForEach (function, json_member(report, "functions"))
        sum += strcmp(json_text(function, "name"), name) == 0 ? json_number(function, key) : 0;
    return sum;
}

START_TEST(states_on_several_threads_are_all_counted)
{
    use_driver(_i);
    test_write_file("app.lua", "local function step() end\n"
                               "function finish() for _ = 1, 50000 do step() end end\n"
                               "finish()\n");
    record("", test_format("'%s' app.lua 4 5", test_program("lua-application")));
    cJSON *report = test_report(TRACE);
    ck_assert_uint_eq(sum_of(report, "step", "calls"), 4 * 5 * 2 * 50000);
    ck_assert_uint_ge(sum_of(report, "[host]", "self_ns"), 4 * 5 * 3000000);
}
END_TEST

START_TEST(one_thread_exits_while_others_run)
{
    test_write_file("app.lua", "function finish() end\n"
                               "if os.rename('first', 'taken') then\n"
                               "  while os.clock() < 0.05 do end os.exit(0)\n"
                               "end\n"
                               "while true do pcall(load('finish()')) end\n");
    test_write_file("first", "");
    setenv("ASAN_OPTIONS", "detect_leaks=0", 1); /* the other threads are stopped in mid-call */
    record("", test_format("'%s' app.lua 3 1", test_program("lua-application")));
    ck_assert(cJSON_IsTrue(json_member(test_report(TRACE), "complete")));
}
END_TEST

START_TEST(a_hook_that_yields_changes_no_count)
{
    use_built_modules();
    test_write_file("app.lua", "local function spin(n)\n"
                               "  while n > 0 do\n"
                               "    n = n - 1\n"
                               "  end\n"
                               "end\n"
                               "for every = 1, 5 do\n"
                               "  local task = coroutine.create(function()\n"
                               "    for _ = 1, 10 do spin(7) end\n"
                               "  end)\n"
                               "  require('native').preempt(task, every)\n"
                               "  while coroutine.resume(task) do end\n"
                               "end\n");
    record("", "blockpipe-lua app.lua");
    ck_assert_uint_eq(calls_of(test_report(TRACE), "spin"), 50);
    ck_assert_uint_eq(count_at_line(test_report(TRACE), "spin", 3), 350);
}
END_TEST

START_TEST(a_callback_on_another_thread_starts_counting_everywhere)
{
    use_built_modules();
    test_write_file("app.lua", "coroutine.wrap(function()\n"
                               "  local function task()\n"
                               "    require('native').call_on_main(function()\n"
                               "      require('blockpipe').record('" TRACE "')\n"
                               "    end)\n"
                               "    for _ = 1, 9 do\n"
                               "      type(0)\n"
                               "    end\n"
                               "  end\n"
                               "  task()\n"
                               "end)()\n");
    test_run_ok("blockpipe-lua app.lua");
    ck_assert_uint_eq(count_at_line(test_report(TRACE), "task", 7), 9);
}
END_TEST

START_TEST(stacks_100000_deep_are_sampled_and_counted)
{
    use_driver(_i);
    test_write_file("app.lua", "local function dive(depth)\n"
                               "  if depth > 1 then return 1 + dive(depth - 1) end\n"
                               "  return #string.rep('x', 1 << 23)\n"
                               "end\n"
                               "local function endless() return 1 + endless() end\n"
                               "print(dive(100000), (pcall(endless)))\n");
    ck_assert_str_eq(record("", "blockpipe-lua app.lua"), "8488607\tfalse\n");
    cJSON *report = test_report(TRACE);
    ck_assert_uint_eq(calls_of(report, "dive"), 100000);
    ck_assert_uint_gt(calls_of(report, "endless"), 100000);
    ck_assert_uint_gt(json_number(report_function(report, "string.rep"), "self_samples"), 0);
}
END_TEST

/* Each sample costs stock Lua more than the interval here, and the program must still get on. */
START_TEST(the_shortest_interval_does_not_starve_a_deep_stack)
{
    test_write_file("app.lua", "local function leaf() end\n"
                               "local function dive(depth)\n"
                               "  if depth > 1 then return 1 + dive(depth - 1) end\n"
                               "  for _ = 1, 1000000 do leaf() end\n"
                               "  return 1\n"
                               "end\n"
                               "print(dive(150000))\n");
    const char *command = test_format("%s app.lua", lua_build(_i));
    ck_assert_str_eq(record("--counts calls --interval 10us", command), "150000\n");
    cJSON *report = complete_report(TRACE);
    ck_assert_uint_eq(calls_of(report, "leaf"), 1000000);
    ck_assert_uint_gt(json_number(report_function(report, "dive"), "total_samples"), 0);
}
END_TEST

START_TEST(collected_chunks_keep_their_counts)
{
    record("--counts calls", test_format("%s '%s' 3000", lua_build(_i), lua_program("chunks")));
    cJSON *report = test_report(TRACE);
    ck_assert_uint_eq(sum_of(report, "main chunk", "calls"), 1 + 3000);
    ck_assert_uint_eq(calls_of(report, "survivor"), 3000);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lua.embedding");
    TCase *cases = test_case(suite, "embedding");
    tcase_add_loop_test(cases, the_command_line_and_the_collector_behave_as_in_plain_lua, 0, 5);
    tcase_add_test(cases, ctrl_c_interrupts_a_counted_loop);
    tcase_add_loop_test(cases, states_on_several_threads_are_all_counted, 0, DRIVER_COUNT);
    tcase_add_test(cases, one_thread_exits_while_others_run);
    tcase_add_test(cases, a_hook_that_yields_changes_no_count);
    tcase_add_test(cases, a_callback_on_another_thread_starts_counting_everywhere);
    tcase_add_loop_test(cases, stacks_100000_deep_are_sampled_and_counted, 0, DRIVER_COUNT);
    tcase_add_loop_test(cases, the_shortest_interval_does_not_starve_a_deep_stack, 0, BUILD_COUNT);
    tcase_add_loop_test(cases, collected_chunks_keep_their_counts, 0, BUILD_COUNT);
    return suite;
}
