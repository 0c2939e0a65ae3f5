/* `--counts covered` in blockpipe-lua, against its own exact counts, which other suites check. */
#include <string.h>

#include "support/lua_test.h"

static const char *const programs[] = {"control", "interruptions", "corners", "failures", "arms"};

static const char *missing(const char *trace)
{
    const cJSON *summary =
        test_json(test_run_ok("blockpipe coverage %s --json --loaded-only --source '%s'", trace,
                              test_source_path("tests/lua/programs")));
    const cJSON *file = json_member(summary, "files")->child;
    ck_assert_uint_gt(json_number(file, "covered_branches"), 0);
    return test_format(
        "%s %s", (char *)test_keep(cJSON_PrintUnformatted(json_member(file, "missing_lines"))),
        (char *)test_keep(cJSON_PrintUnformatted(json_member(file, "missing_branches"))));
}

START_TEST(it_misses_what_exact_counts_miss)
{
    use_driver(_i % DRIVER_COUNT);
    const char *command = test_format("'%s' '%s'", test_program("lua-embedded"),
                                      lua_program(programs[_i / DRIVER_COUNT]));
    const char *output = record("--counts blocks", command);
    const char *expected = missing(TRACE);
    ck_assert_str_eq(record("--counts covered --interval 100us", command), output);
    ck_assert_str_eq(json_text(test_report(TRACE), "counts"), "covered");
    ck_assert_str_eq(missing(TRACE), expected);
}
END_TEST

START_TEST(beside_a_session_that_counts_each_gets_its_own_answer)
{
    const char *script = lua_program("arms");
    record("--counts blocks", test_format("blockpipe-lua '%s'", script));
    const char *expected = missing(TRACE);
    const char *exact = test_run_ok("blockpipe export " TRACE " -f lcov");
    record("--counts covered",
           test_format("env BLOCKPIPE_OUTPUT=other BLOCKPIPE_COUNTS=%s blockpipe-lua '%s'",
                       _i ? "calls" : "blocks", script));
    ck_assert_str_eq(missing(TRACE), expected);
    if (_i == 0)
        ck_assert_str_eq(test_run_ok("blockpipe export other -f lcov"), exact);
    ck_assert_uint_eq(calls_of(test_report("other"), "starts_with_test"), 5);
}
END_TEST

START_TEST(probes_come_on_again_for_each_session_and_label)
{
    test_write_file("turns.lua",
                    "local blockpipe = require('blockpipe')\n"
                    "local function work(n)\n"
                    "    if n > 1 then\n"
                    "        n = n - 1\n"
                    "    end\n"
                    "    return n\n"
                    "end\n"
                    "local first <close> = blockpipe.record('first', {counts = 'covered'})\n"
                    "blockpipe.label('big') work(2)\n"
                    "blockpipe.label('small') work(1)\n"
                    "blockpipe.label('both') work(1) work(2)\n"
                    "local second <close> = blockpipe.record('second', {counts = 'covered'})\n"
                    "work(1)\n");
    test_run_ok("blockpipe-lua turns.lua");
    ck_assert_str_eq(test_run_ok("blockpipe coverage first --tests-of turns.lua:4 | sort"),
                     "big\nboth\n");
    ck_assert_str_eq(test_run_ok("blockpipe coverage first --tests-of turns.lua:6 | sort"),
                     "big\nboth\nsmall\n");
    assert_contains(test_run_ok("blockpipe export second -f lcov"), "DA:3,1\nDA:4,0\nDA:6,1\n");
}
END_TEST

START_TEST(a_state_that_waits_has_run_the_lines_up_to_there)
{
    test_process *console = start_console("blockpipe-lua");
    test_write_file("waits.lua", "local ready = 'asleep'\n"
                                 "print(ready) io.flush()\n"
                                 "io.read()\n"
                                 "print('awake')\n");
    test_process *collector = attach(console, TRACE, "--counts covered");
    test_send(console, "dofile('waits.lua')\n");
    test_wait_for_out(console, "asleep");
    wait_until(strstr(test_read_file(test_format("/proc/%d/stat", console->pid), NULL), ") S "));
    detach(collector);
    assert_contains(test_run_ok("blockpipe export " TRACE " -f lcov"),
                    "DA:1,1\nDA:2,1\nDA:3,1\nDA:4,0\n");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lua.covered");
    TCase *cases = test_case(suite, "covered");
    tcase_add_loop_test(cases, it_misses_what_exact_counts_miss, 0,
                        BP_COUNT_OF(programs) * DRIVER_COUNT);
    tcase_add_loop_test(cases, beside_a_session_that_counts_each_gets_its_own_answer, 0, 2);
    tcase_add_test(cases, probes_come_on_again_for_each_session_and_label);
    tcase_add_test(cases, a_state_that_waits_has_run_the_lines_up_to_there);
    return suite;
}
