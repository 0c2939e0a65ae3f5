/* Counts against an oracle: a count hook of 1 on plain Lua, built from the same source. */
#include <string.h>

#include "support/lua_test.h"

static const struct {
    const char *path;
    bool is_benchmark;
    bool has_early_exits;
} programs[] = {
    {"control", false, false}, {"interruptions", false, true}, {"calls", true, false},
    {"loops", true, false},    {"tables", true, false},        {"strings", true, false},
    {"objects", true, false},  {"coroutines", true, true},     {"corners", false, true}};

static const char *arguments_of(size_t program)
{
    if (!programs[program].is_benchmark)
        return test_format("'%s'", lua_program(programs[program].path));
    return test_format(
        "'%s' '%s' 3", test_source_path("bench/lua/workload.lua"),
        test_source_path(test_format("bench/lua/programs/%s.lua", programs[program].path)));
}

START_TEST(counts_and_output_are_those_of_plain_lua)
{
    const char *arguments = arguments_of((size_t)_i);
    const char *expected = run_oracle(arguments);
    for (int driver = 0; driver < DRIVER_COUNT; driver++) {
        use_driver(driver);
        const char *command = test_format("'%s' %s", test_program("lua-embedded"), arguments);
        ck_assert_str_eq(record("--interval 100us", command), expected);
        size_t blocks =
            assert_counts_match_oracle(test_report(TRACE), programs[_i].has_early_exits);
        ck_assert_uint_ge(blocks, 15);
    }
}
END_TEST

START_TEST(calls_alone_are_exact)
{
    record("--counts calls", test_format("blockpipe-lua '%s'", lua_program("control")));
    cJSON *report = test_report(TRACE);
    ck_assert_uint_eq(calls_of(report, "starts_with_loop"), 50);
    ck_assert_uint_eq(calls_of(report, "count_down"), 198);
    ck_assert_uint_eq(calls_of(report, "never_called"), 0);
    ck_assert(cJSON_IsNull(json_member(report_function(report, "skips"), "blocks")));
}
END_TEST

START_TEST(the_programs_own_hooks_see_the_same_and_change_no_count)
{
    use_driver(_i);
    const char *script = lua_program("hooks");
    const char *expected = test_run_ok("'%s' '%s'", test_program("plain-lua"), script);
    ck_assert_str_eq(test_run_ok("blockpipe-lua '%s'", script), expected);
    ck_assert_str_eq(record("--interval 100us", test_format("blockpipe-lua '%s'", script)),
                     expected);
    cJSON *report = test_report(TRACE);
    uint64_t bodies = 7 * 20;
    ck_assert_uint_eq(calls_of(report, "varargs"), bodies * 2);
    ck_assert_uint_eq(calls_of(report, "spin"), bodies * 7);
    ck_assert_uint_eq(count_at_line(report, "spin", 4), bodies * (1 + 2 + 300 + 3 + 5 + 6 + 2));
}
END_TEST

/* The oracle would count this block once for each yield. */
START_TEST(a_yield_while_closing_enters_no_block_again)
{
    test_write_file("close.lua", "local closer = setmetatable({}, {__close = coroutine.yield})\n"
                                 "local function closes(flag)\n"
                                 "  local a <close>, b = closer, 0\n"
                                 "  if flag then b = 1 end\n"
                                 "  return b\n"
                                 "end\n"
                                 "local run = coroutine.wrap(function() closes(true) end)\n"
                                 "run() run()\n");
    if (strstr(test_run_ok("blockpipe-lua -v"), "Lua 5.4.2 ")) { /* it allows no such yield */
        assert_contains(test_run("blockpipe-lua close.lua").err, "attempt to yield across");
        return;
    }
    record("", "blockpipe-lua close.lua");
    ck_assert_uint_eq(count_at_line(test_report(TRACE), "closes", 5), 1);
}
END_TEST

START_TEST(lines_after_an_error_or_an_exit_have_not_run)
{
    test_write_file("early.lua", "local function fails(n)\n"
                                 "  local quotient = 10 // n\n"
                                 "  assert(n ~= nil and n > 1)\n"
                                 "  return quotient\n"
                                 "end\n"
                                 "local function calls(n)\n"
                                 "  fails(n)\n"
                                 "  return n\n"
                                 "end\n"
                                 "local function recovers()\n"
                                 "  pcall(calls, 1)\n"
                                 "  coroutine.yield()\n"
                                 "  return 0\n"
                                 "end\n"
                                 "for n = 0, 4 do pcall(calls, n) end\n"
                                 "local thread = coroutine.create(recovers)\n"
                                 "coroutine.resume(thread) coroutine.close(thread)\n"
                                 "os.exit(0)\n"
                                 "print('unreached')\n");
    record("", "blockpipe-lua early.lua");
    const char *lines = test_run_ok("blockpipe export " TRACE " --format lcov -o out && cat out");
    const char *expected[] = {"2,6", "3,5", "4,3", "7,6", "8,3", "12,1", "13,0", "18,1", "19,0"};
    for (size_t index = 0; index < BP_COUNT_OF(expected); index++)
        assert_contains(lines, test_format("\nDA:%s\n", expected[index]));
}
END_TEST

START_TEST(loading_the_same_code_again_adds_up_and_other_code_does_not)
{
    record("", "blockpipe-lua -e 'for n = 1, 9 do "
               "load(\"local function f() return \" .. n // 9 .. \".5 end f()\", \"=same\")() "
               "collectgarbage() end'");
    const cJSON *function;
    uint64_t product = 1;
    int versions = 0;
    cJSON_ArrayForEach (function, json_member(test_report(TRACE), "functions")) {
        if (strcmp(json_text(function, "name"), "f") == 0) {
            product *= json_number(function, "calls");
            versions++;
        }
    }
    ck_assert_int_eq(versions, 2);
    ck_assert_uint_eq(product, 8);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lua.exact");
    TCase *oracle = test_case(suite, "oracle");
    tcase_add_loop_test(oracle, counts_and_output_are_those_of_plain_lua, 0, BP_COUNT_OF(programs));
    TCase *corners = test_case(suite, "corners");
    tcase_add_test(corners, calls_alone_are_exact);
    tcase_add_loop_test(corners, the_programs_own_hooks_see_the_same_and_change_no_count, 0,
                        DRIVER_COUNT);
    tcase_add_test(corners, a_yield_while_closing_enters_no_block_again);
    tcase_add_test(corners, lines_after_an_error_or_an_exit_have_not_run);
    tcase_add_test(corners, loading_the_same_code_again_adds_up_and_other_code_does_not);
    return suite;
}
