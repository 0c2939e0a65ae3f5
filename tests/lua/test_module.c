/* The module, in an interpreter that knows nothing of it. */
#include "support/lua_test.h"

static const char *with_module(const char *arguments)
{
    return test_format("%s %s", lua_build(STOCK_BUILD), arguments);
}

static uint64_t sum_calls(const cJSON *functions, const char *module, uint64_t line)
{
    const cJSON *function;
    uint64_t calls = 0;
    cJSON_ArrayForEach (function, functions) {
        double defined = cJSON_GetNumberValue(json_member(function, "line"));
        if ((defined > 0 ? (uint64_t)defined : 0) == line &&
            strcmp(json_text(function, "module"), module) == 0)
            calls += json_number(function, "calls");
    }
    return calls;
}

START_TEST(call_counts_are_the_oracles)
{
    static const char *const programs[] = {"control", "interruptions", "corners"};
    const char *script = test_format("'%s'", lua_program(programs[_i / DRIVER_COUNT]));
    const char *expected = run_oracle(script);
    use_driver(_i % DRIVER_COUNT);
    ck_assert_str_eq(record("--counts calls --interval 100us", with_module(script)), expected);
    const cJSON *functions = json_member(test_report(TRACE), "functions");
    const cJSON *oracle = test_json(test_read_file("oracle.json", NULL));
    const cJSON *observed;
    ck_assert_int_ge(cJSON_GetArraySize(oracle), 10);
    cJSON_ArrayForEach (observed, oracle) {
        const char *module = json_text(observed, "module");
        uint64_t line = json_number(observed, "line");
        ck_assert_uint_eq(sum_calls(functions, module, line), sum_calls(oracle, module, line));
    }
}
END_TEST

START_TEST(programs_print_what_they_print_without_it)
{
    const char *script = test_format("'%s'", lua_program(_i ? "hooks" : "coroutine_api"));
    const char *expected = test_run_ok("'%s' %s", test_program("plain-lua"), script);
    ck_assert_str_eq(test_run_ok("%s", with_module(script)), expected);
    ck_assert_str_eq(record("--counts calls --interval 100us", with_module(script)), expected);
}
END_TEST

START_TEST(calls_under_the_programs_own_hook_are_marked_approximate)
{
    record("--counts calls", with_module(test_format("'%s'", lua_program("hooks"))));
    assert_contains(test_run_ok("blockpipe report " TRACE), "~1  main chunk");
    ck_assert_uint_gt(json_number(report_function(test_report(TRACE), "[host]"), "self_ns"), 0);
}
END_TEST

START_TEST(a_coroutine_from_before_the_session_is_counted)
{
    test_process *console = start_console(lua_build(STOCK_BUILD));
    run_line(console, "task = coroutine.wrap(function() while true do "
                      "coroutine.yield(work(10)) end end) task()");
    test_process *collector = attach(console, TRACE, "--counts calls");
    run_line(console, "task() task() work(3)");
    detach(collector);
    ck_assert_uint_eq(calls_of(test_report(TRACE), "console.step"), 23);
}
END_TEST

START_TEST(closing_a_coroutine_from_before_the_session_is_counted)
{
    test_process *console = start_console(lua_build(STOCK_BUILD));
    run_line(console, "task = coroutine.create(function() local _ <close> = setmetatable({}, "
                      "{__close = function() work(7) end}) coroutine.yield() end) "
                      "coroutine.resume(task)");
    test_process *collector = attach(console, TRACE, "--counts calls");
    run_line(console, "coroutine.close(task)");
    detach(collector);
    ck_assert_uint_eq(calls_of(test_report(TRACE), "console.step"), 7);
}
END_TEST

START_TEST(asking_for_blocks_says_which_build_gives_them)
{
    test_result result = test_run("blockpipe collect -o " TRACE " --counts blocks -- %s",
                                  with_module(test_format("'%s'", lua_program("control"))));
    assert_contains(result.err, "blockpipe-lua");
    ck_assert_uint_eq(calls_of(test_report(TRACE), "count_down"), 198);
}
END_TEST

START_TEST(exiting_in_mid_session_completes_the_stream)
{
    test_process *console = start_console(lua_build(STOCK_BUILD));
    test_process *collector = attach(console, TRACE, "--counts calls");
    test_send(console, _i ? "work(40) os.exit(0)\n" : "work(40) os.exit(0, true)\n");
    ck_assert_int_eq(test_finish(console).status, 0);
    ck_assert_int_eq(test_finish(collector).status, 0);
    ck_assert_uint_eq(calls_of(test_report(TRACE), "console.step"), 40);
    ck_assert(cJSON_IsTrue(json_member(test_report(TRACE), "complete")));
}
END_TEST

/* Closing the only state unloads the module, and the application then loads it in a second one. */
START_TEST(unloading_in_mid_session_completes_the_stream)
{
    use_built_modules();
    test_write_file("app.lua", "require('blockpipe')\n"
                               "function finish() end\n"
                               "print(os.remove('first') and 'first' or 'second') io.flush()\n"
                               "io.read()\n");
    test_write_file("first", "");
    test_process *application = test_start("'%s' app.lua 1 2", test_program("plain-application"));
    test_wait_for_out(application, "first");
    for (int state = 0; state < 2; state++) {
        test_process *collector = attach(application, TRACE, "--counts calls");
        test_send(application, "\n");
        ck_assert_int_eq(test_finish(collector).status, 0);
        ck_assert_uint_eq(calls_of(test_report(TRACE), "finish"), 1);
        ck_assert(cJSON_IsTrue(json_member(test_report(TRACE), "complete")));
        test_wait_for_out(application, "second");
    }
    ck_assert_int_eq(test_finish(application).status, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lua.module");
    TCase *cases = test_case(suite, "module");
    tcase_add_loop_test(cases, call_counts_are_the_oracles, 0, 3 * DRIVER_COUNT);
    tcase_add_loop_test(cases, programs_print_what_they_print_without_it, 0, 2);
    tcase_add_test(cases, calls_under_the_programs_own_hook_are_marked_approximate);
    tcase_add_test(cases, a_coroutine_from_before_the_session_is_counted);
    tcase_add_test(cases, closing_a_coroutine_from_before_the_session_is_counted);
    tcase_add_test(cases, asking_for_blocks_says_which_build_gives_them);
    tcase_add_loop_test(cases, exiting_in_mid_session_completes_the_stream, 0, 2);
    tcase_add_test(cases, unloading_in_mid_session_completes_the_stream);
    return suite;
}
