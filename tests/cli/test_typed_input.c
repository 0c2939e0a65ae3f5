/* Command lines and files as people type and save them, across the commands. */
#include <stdlib.h>

#include "server/cli/command.h"
#include "tests/support/test.h"

#define PROGRAM                                                                                    \
    "local function twice(n)\n  return 2 * n\nend\nfor n = 1, 1234 do twice(n) end\n"              \
    "repeat until os.clock() > 0.02\n"

static void record(const char *trace, const char *script)
{
    test_run_ok("blockpipe collect --output='%s' -- blockpipe-lua '%s'", trace, script);
}

static void record_program(void)
{
    test_write_file("app.lua", PROGRAM);
    record("app.nettrace", "app.lua");
}

static const char *const durations[][2] = {{"--duration 10", "10.0 s"},
                                           {"--duration=10s", "10.0 s"},
                                           {"-d 500ms", "500 ms"},
                                           {"-d2m", "120 s"},
                                           {"--duration 00:00:10", "10.0 s"},
                                           {"-d=1,5", "1.50 s"},
                                           {"-d '10 Seconds'", "10.0 s"}};

START_TEST(collect_takes_each_form_of_duration)
{
    test_process *lua = test_start("blockpipe-lua -e 'print(\"ready\") io.flush() io.read()'");
    test_wait_for_out(lua, "ready");
    for (size_t index = 0; index < BP_COUNT_OF(durations); index++) {
        test_process *collector =
            test_start("blockpipe collect --pid=%d %s", lua->pid, durations[index][0]);
        test_wait_for_err(collector, test_format(" for %s\n", durations[index][1]));
    }
}
END_TEST

START_TEST(time_ranges_take_the_same_forms)
{
    record_program();
    const char *expected = test_run_ok("blockpipe report app.nettrace --json --until 0.01");
    ck_assert_str_ne(expected, test_run_ok("blockpipe report app.nettrace --json --until 1ns"));
    static const char *const forms[] = {"=10ms", " 0,01s", " 00:00:00.01", "='10000 us'"};
    for (size_t index = 0; index < BP_COUNT_OF(forms); index++)
        ck_assert_str_eq(
            test_run_ok("blockpipe report app.nettrace --json --until%s", forms[index]), expected);
}
END_TEST

START_TEST(formats_suffixes_and_choices_are_read_in_any_case)
{
    record_program();
    static const char *const formats[][3] = {{"speedscope", "SpeedScope", ".SpeedScope.JSON"},
                                             {"lcov", "LCOV", ".INFO"},
                                             {"folded", "Folded", ".FOLDED"},
                                             {"pprof", "PProf", ".PB.GZ"}};
    for (size_t index = 0; index < BP_COUNT_OF(formats); index++)
        test_run_ok("export='blockpipe export app.nettrace' && $export -f %s -o plain && "
                    "$export --format=%s -o named && cmp plain named && "
                    "$export -o OUT%s && cmp plain OUT%s",
                    formats[index][0], formats[index][1], formats[index][2], formats[index][2]);
    test_run_ok("blockpipe collect --counts=CALLS --format NetTrace -o b -- blockpipe-lua app.lua");
    ck_assert_str_eq(json_text(test_report("b"), "counts"), "calls");
    ck_assert_str_eq(test_run_ok("blockpipe report b --sort=Calls"),
                     test_run_ok("blockpipe report b --sort calls"));
}
END_TEST

/* A trace holds paths as UTF-8, so sources in a folder named otherwise need --source-root. */
START_TEST(paths_may_have_spaces_and_accents)
{
    static const char *const folders[] = {"mes données", "caf\xE9 (Latin-1)"};
    setenv("F", folders[_i], 1);
    test_run_ok("mkdir \"$F\"");
    test_write_file(test_format("%s/à faire.lua", folders[_i]), PROGRAM);
    record(test_format("%s/été 1.nettrace", folders[_i]),
           test_format("%s/à faire.lua", folders[_i]));
    test_run_ok("blockpipe merge \"$F/été 1.nettrace\" \"$F/été 1.nettrace\" -o \"$F/été 2\"");
    assert_contains(test_run_ok("blockpipe report \"$F/été 2\""), "à faire.lua");
    test_result result = test_run("blockpipe annotate \"$F/été 2\" 'à faire.lua' %s",
                                  _i == 1 ? "--source-root \"$F\"" : "");
    ck_assert_str_eq(result.err, "");
    assert_contains(result.out, "2,468");
    assert_contains(result.out, "return 2 * n");
    test_run_ok(
        "blockpipe export \"$F/été 2\" -o \"$F/où.info\" && grep -q DA:2,2468 \"$F/où.info\"");
    test_run_ok("blockpipe diff \"$F/été 1.nettrace\" \"$F/été 2\" --flamegraph=\"$F/où.html\"");
    test_run_ok("blockpipe validate \"$F/été 1.nettrace\" \"$F/été 2\" --csv=\"$F/où.csv\"");
    test_run_ok("test -s \"$F/où.html\" && test -s \"$F/où.csv\"");
}
END_TEST

START_TEST(a_source_is_shown_however_it_was_saved_and_a_change_is_pointed_out)
{
    static const char *const forms[] = {
        "-- caf\303\251\r\nfor n = 1, 77 do\r\n  local x = n\r\nend\r\n",
        "\357\273\277-- caf\303\251\nfor n = 1, 77 do\n  local x = n\nend\n",
        "-- caf\351\nfor n = 1, 77 do\n  local x = n\nend"};
    test_write_file("app.lua", forms[_i]);
    record("trace", "app.lua");
    test_result shown = test_run("blockpipe annotate trace");
    ck_assert_str_eq(shown.err, "");
    assert_contains(shown.out, " -- café\n");
    assert_contains(shown.out, "  local x = n\n");
    test_result coverage = test_run("blockpipe export trace -f lcov -o -");
    assert_contains(coverage.out, "DA:3,77\n");
    assert_lacks(coverage.err, "changed");

    test_write_file("app.lua", test_format("%s\nprint()\n", forms[_i]));
    assert_contains(test_run("blockpipe annotate trace").err, "has changed since the recording");
    assert_contains(test_run("blockpipe export trace -o a.info").err, "has changed since");
}
END_TEST

START_TEST(a_slip_gets_the_right_word)
{
    static const char *const slips[][2] = {{"ps --jsno", "--json?"},
                                           {"collect --duraton=1", "--duration?"},
                                           {"collect -output x", "--output?"},
                                           {"collect --process-id 1", "--pid?"},
                                           {"top --refesh 1", "--refresh?"},
                                           {"report x --JSON", "--json?"},
                                           {"annotate x --source_root .", "--source-root?"},
                                           {"export x --fromat lcov", "--format?"},
                                           {"merge x --weights 1", "--weight?"},
                                           {"diff x y --flame z", "--flamegraph?"},
                                           {"validate x y --cvs z", "--csv?"},
                                           {"serve --prot 0", "--port?"},
                                           {"colect", "'collect'?"},
                                           {"Report", "'report'?"},
                                           {"record", "'collect'?"},
                                           {"help anotate", "'annotate'?"},
                                           {"--verison", "'--version'?"}};
    for (size_t index = 0; index < BP_COUNT_OF(slips); index++)
        assert_one_line_error(test_run("blockpipe %s", slips[index][0]), CLI_WRONG_USAGE,
                              test_format("did you mean %s", slips[index][1]));
}
END_TEST

/* The parser reads from left to right, so it reaches an unknown last option only if it accepts all
 * before it, and then starts nothing. */
static void assert_is_accepted(const char *example)
{
    const char *launch = strstr(example, " -- ");
    int size = (int)(launch ? (size_t)(launch - example) : strcspn(example, ">|"));
    assert_one_line_error(test_run("%.*s --zzzzzz", size, example), CLI_WRONG_USAGE,
                          "unknown option --zzzzzz");
}

static void assert_has_help(const char *command)
{
    char *help = test_run_ok("blockpipe %s --help", command);
    ck_assert_str_eq(test_run_ok("blockpipe help %s", command), help);
    assert_contains(help, test_format("Examples:\n  blockpipe %s", command));
    char *rest = strstr(help, "Examples:\n") + strlen("Examples:\n");
    for (const char *example; *(example = strsep(&rest, "\n"));)
        assert_is_accepted(example);
}

START_TEST(every_command_has_help_whose_examples_it_accepts)
{
    char *rest = test_run_ok("blockpipe --help | awk '/^$/ { on = 0 } on { print $1 } "
                             "/^Commands:/ { on = 1 }'");
    unsigned count = 0;
    for (const char *command; *(command = strsep(&rest, "\n")); count++)
        assert_has_help(command);
    ck_assert_uint_ge(count, 10);
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("blockpipe-lua");
    Suite *suite = suite_create("typed input");
    TCase *tests = test_case(suite, "values");
    tcase_add_test(tests, collect_takes_each_form_of_duration);
    tcase_add_test(tests, time_ranges_take_the_same_forms);
    tcase_add_test(tests, formats_suffixes_and_choices_are_read_in_any_case);
    tests = test_case(suite, "files");
    tcase_add_loop_test(tests, paths_may_have_spaces_and_accents, 0, 2);
    tcase_add_loop_test(tests, a_source_is_shown_however_it_was_saved_and_a_change_is_pointed_out,
                        0, 3);
    tests = test_case(suite, "help");
    tcase_add_test(tests, a_slip_gets_the_right_word);
    tcase_add_test(tests, every_command_has_help_whose_examples_it_accepts);
    return suite;
}
