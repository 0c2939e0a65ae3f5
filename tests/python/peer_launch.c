/* The ways in: blockpipe-python, python -m blockpipe, a call in the program, and the wheel. */
#include <stdlib.h>

#include "tests/python/pythons.h"

static const char probe[] =
    "import sys\n"
    "def probe():\n"
    "    print(__name__, sys.argv, sys.path[0], sys.flags.optimize, sys.flags.isolated,\n"
    "          sys.warnoptions, [entry for entry in sys.path if 'startup' in entry])\n"
    "probe()\n"
    "sys.exit(7)\n";

static void assert_runs_like_python(const char *launcher, const char *arguments)
{
    test_result expected = test_run("python %s", arguments);
    test_result got =
        test_run("rm -f run.nettrace; BLOCKPIPE_OUTPUT=run.nettrace %s %s", launcher, arguments);
    ck_assert_str_eq(got.out, expected.out);
    ck_assert_str_eq(got.err, expected.err);
    ck_assert_int_eq(got.status, expected.status);
    ck_assert_uint_eq(calls_of(complete_report("run.nettrace"), "probe"), 1);
}

START_TEST(the_launcher_takes_pythons_command_line)
{
    static const char *const lines[] = {"app.py a -b",
                                        "-O -W ignore -m app -I",
                                        "-c \"$(cat app.py)\" x",
                                        "- x < app.py",
                                        "fails.py",
                                        "-IO -Wignore app.py -m",
                                        "-S -m app x",
                                        "-Ec \"$(cat app.py)\" x"};
    use_python(_i);
    test_write_file("app.py", probe);
    test_write_file("fails.py", "def probe():\n    raise KeyError(1)\nprobe()\n");
    for (size_t line = 0; line < BP_COUNT_OF(lines); line++)
        assert_runs_like_python("blockpipe-python", lines[line]);
    assert_runs_like_python("python -m blockpipe", "app.py a");
    assert_contains(test_run("python -OO -m blockpipe app.py").out, " 2 0 [] []");
}
END_TEST

START_TEST(the_installations_sitecustomize_still_runs)
{
    use_python(_i);
    test_run_ok("mkdir site");
    test_write_file("site/sitecustomize.py", "print('customized')\n");
    ck_assert_str_eq(test_run_ok("PYTHONPATH=site blockpipe-python -c pass"), "customized\n");
}
END_TEST

START_TEST(an_older_python_is_told_what_is_needed)
{
    use_python(OLDEST_PYTHON);
    const char *older = "/usr/bin/python3.11";
    if (!test_file_exists(older)) {
        test_write_file("older", "#!/bin/sh\nexec python -c \"import sys, runpy; "
                                 "sys.version_info = (3, 11); sys.argv = sys.argv[3:]; "
                                 "runpy.run_path(sys.argv[0], run_name='__main__')\" \"$@\"\n");
        test_run_ok("chmod +x older");
        older = "./older";
    }
    assert_one_line_error(test_run("BLOCKPIPE_PYTHON=%s blockpipe-python -c pass", older), 1,
                          "needs Python 3.12 or later");
    assert_one_line_error(test_run("BLOCKPIPE_PYTHON=absent blockpipe-python -c pass"), 1,
                          "cannot find absent");
}
END_TEST

START_TEST(a_fork_among_the_programs_own_threads_still_warns)
{
    use_python(_i);
    const char *program = "import os, sys, threading\n"
                          "os.fork() or os._exit(0)\n"
                          "print('alone', file=sys.stderr)\n"
                          "threading.Thread(target=threading.Event().wait, daemon=True).start()\n"
                          "os.fork() or os._exit(0)\n";
    test_write_file("forks.py", program);
    const char *warnings = test_run("blockpipe-python forks.py").err;
    ck_assert_ptr_eq(strstr(warnings, "alone"), warnings);
    assert_contains(warnings, "forks.py:5: DeprecationWarning");
}
END_TEST

START_TEST(unusual_programs_behave_as_without_a_session)
{
    static const char *const programs[] = {"pickled_exit",           "warning_between_forks",
                                           "cleared_exit_handlers",  "code_before_exec",
                                           "short_threads_and_code", "events_from_an_extension"};
    use_python(_i);
    for (size_t i = 0; i < BP_COUNT_OF(programs); i++) {
        test_result expected = test_run("python $PROGRAMS/unusual.py %s", programs[i]);
        test_result got = test_run("python $PROGRAMS/unusual.py %s recorded", programs[i]);
        assert_lacks(expected.err, "Traceback");
        ck_assert_msg(got.status == expected.status, "%s ends with %d", programs[i], got.status);
        ck_assert_str_eq(got.out, expected.out);
        ck_assert_str_eq(got.err, expected.err);
    }
}
END_TEST

START_TEST(wrong_arguments_raise_and_leave_recording_possible)
{
    static const struct {
        const char *call;
        const char *message;
    } cases[] = {{"record('x', counts='lines')", "ValueError: counts must be"},
                 {"record('x', interval=0)", "ValueError: interval must be"},
                 {"record('x', interval=61)", "ValueError: interval must be"},
                 {"record('absent/x')", "FileNotFoundError"},
                 {"record(7)", "TypeError"},
                 {"record('/dev/full').stop()", "No space left"},
                 {"frame_begin(7)", "TypeError: a frame's name"}};
    use_python(_i);
    for (size_t i = 0; i < BP_COUNT_OF(cases); i++) {
        test_result result = test_run("rm -f after; python -c \"import blockpipe\n"
                                      "try: blockpipe.%s\n"
                                      "finally: blockpipe.record('after')\"",
                                      cases[i].call);
        ck_assert_int_eq(result.status, 1);
        assert_contains(result.err, cases[i].message);
        complete_report("after");
    }
}
END_TEST

static void assert_needs_no_system_library(void)
{
    const char *needed =
        test_run_ok("cd environment/lib/*/site-packages/blockpipe && "
                    "ldd bin/blockpipe _native*.so | grep '=>' > $TMPDIR/needed && "
                    "cat $TMPDIR/needed");
    assert_contains(needed, "libuv");
    ck_assert_str_eq(
        test_run("grep -v 'site-packages/blockpipe/' needed | grep -vE 'lib(c|m|dl|rt|pthread)[.]'")
            .out,
        "");
}

START_TEST(a_wheel_built_from_the_checkout_installs_and_attaches)
{
    use_python(OLDEST_PYTHON);
    unsetenv("PYTHONPATH");
    unsetenv("BLOCKPIPE_PYTHON");
    /* Without optimisation it builds in a fraction of the time. */
    test_run_ok("python -m pip wheel -q --no-build-isolation --no-index --no-deps -w . "
                "-Ccmake.build-type=None %s",
                test_source_path("."));
    test_run_ok("python -m venv --without-pip environment && "
                "python -m pip --python environment install -q --no-index blockpipe-*.whl");
    test_write_file("app.py", probe);
    assert_runs_like_python("environment/bin/blockpipe-python", "app.py");
    assert_runs_like_python("environment/bin/python -m blockpipe", "app.py");

    assert_needs_no_system_library();
    test_run("environment/bin/blockpipe collect --inject -o isolated.nettrace -- "
             "environment/bin/python -I app.py");
    ck_assert_uint_eq(calls_of(complete_report("isolated.nettrace"), "probe"), 1);
    test_run("environment/bin/blockpipe collect --inject -o other.nettrace -- python app.py");
    ck_assert_uint_eq(calls_of(complete_report("other.nettrace"), "probe"), 1);

    test_process *program = start_when_ready(
        "environment/bin/python -c 'import blockpipe, json; blockpipe.start(); print(\"ready\"); "
        "json.loads(input())'");
    test_process *collector = attach(program, "-o wheel.nettrace");
    test_send(program, "1\n");
    ck_assert_int_eq(test_finish(collector).status, 0);
    ck_assert_uint_eq(calls_of(complete_report("wheel.nettrace"), "JSONDecoder.decode"), 1);
}
END_TEST

Suite *test_suite(void)
{
    require_pythons();
    Suite *suite = suite_create("python.launch");
    TCase *launcher = test_case(suite, "launcher");
    add_python_test(launcher, the_launcher_takes_pythons_command_line);
    add_python_test(launcher, the_installations_sitecustomize_still_runs);
    add_python_test(launcher, a_fork_among_the_programs_own_threads_still_warns);
    add_python_test(launcher, wrong_arguments_raise_and_leave_recording_possible);
    add_python_test(test_case(suite, "unusual"), unusual_programs_behave_as_without_a_session);
    tcase_add_test(launcher, an_older_python_is_told_what_is_needed);
    tcase_add_test(test_case(suite, "wheel"),
                   a_wheel_built_from_the_checkout_installs_and_attaches);
    return suite;
}
