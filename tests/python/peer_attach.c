/* Attaching to processes that were not prepared for it, or that are hung. */
#include <signal.h>
#include <stdlib.h>

#include "tests/python/pythons.h"

#define TRACE "attached.nettrace"

static test_process *start_waiting(int python, const char *launcher, const char *program)
{
    use_python(python);
    unsetenv("PYTHONPATH");
    return start_when_ready(test_format("%s $PROGRAMS/waiting.py %s", launcher, program));
}

static const char *stacks(void)
{
    return test_run_ok("blockpipe export " TRACE " --format folded");
}

START_TEST(a_process_stuck_in_a_regular_expression_gives_a_whole_trace)
{
    static const char *const modes[] = {"none", "calls"};
    test_process *program = start_waiting(_i, "blockpipe run -- python", "backtracks");
    for (size_t mode = 0; mode < BP_COUNT_OF(modes); mode++) {
        const char *said =
            test_run_ok("blockpipe collect -p %d -d 200ms --counts %s -o " TRACE " 2>&1",
                        program->pid, modes[mode]);
        cJSON *report = complete_report(TRACE);
        ck_assert_uint_gt(figure_of(report, "check_address", "total_ns"), 150000000);
        assert_contains(stacks(), "[C]!re.Pattern.fullmatch");
        test_assert_contains(said, "a native call held the interpreter", mode > 0, __FILE__,
                             __LINE__);
    }
}
END_TEST

START_TEST(stack_shows_the_line_of_a_hung_process_and_its_tasks)
{
    test_process *program =
        start_waiting(_i, "blockpipe run -- python", "backtracks_beside_a_task");
    const char *source = test_read_file(test_source_path("tests/python/programs/waiting.py"), NULL);
    const char *line = test_format("waiting.py:%d\n", line_with(source, "re.fullmatch"));
    const char *shown = NULL;
    wait_until(strstr(shown = test_run_ok("blockpipe stack -p %d", program->pid), line));
    assert_contains(shown, "the listener");
    assert_contains(shown, test_format("waiting.py:%d\n", line_with(source, "asyncio.Event()")));
}
END_TEST

START_TEST(a_command_that_gets_stuck_keeps_the_calls_that_it_made)
{
    use_python(_i);
    test_process *collector =
        start_collect("--inject -o " TRACE " -- python $PROGRAMS/waiting.py backtracks");
    test_wait_for_out(collector, "ready");
    kill(collector->pid, SIGINT);
    test_finish(collector);
    ck_assert_uint_eq(calls_of(complete_report(TRACE), "warm_up"), 1);
}
END_TEST

START_TEST(counting_begins_when_the_hang_ends)
{
    test_process *program = start_waiting(_i, "blockpipe run -- python", "hangs_for_a_while");
    test_process *collector = attach(program, "-o " TRACE);
    test_send(program, "x");
    test_wait_for_out(program, "going on");
    detach(attach(program, "-o second.nettrace")); /* which is served after the first */
    test_send(program, "\n");
    ck_assert_int_eq(test_finish(collector).status, 0);
    cJSON *report = complete_report(TRACE);
    ck_assert_uint_eq(calls_of(report, "warm_up"), 1);
    ck_assert_uint_gt(figure_of(report, "hangs_for_a_while", "total_waiting_ns"), 0);
}
END_TEST

START_TEST(a_python_in_a_virtual_environment_needs_no_launcher)
{
    use_python(_i);
    unsetenv("PYTHONPATH");
    test_run_ok("python -m venv --without-pip environment");
    test_write_file("tool", "#!environment/bin/python\nimport sys\n"
                            "def main(): print(sys.prefix, sys.path[1:])\nmain()\n");
    const char *expected = test_run_ok("chmod +x tool; ./tool");
    ck_assert_str_eq(test_run_ok("blockpipe collect --inject -o " TRACE " -- ./tool"), expected);
    ck_assert_uint_eq(calls_of(complete_report(TRACE), "main"), 1);
}
END_TEST

static const int injectable[] = {PYTHON_3_14, NEWEST_PYTHON};

START_TEST(a_blocked_python_is_loaded_into_and_goes_on_as_before)
{
    static const char *const programs[][2] = {
        {"sleeps", "ready\nTrue\n"}, {"reads", "ready\n3\n"}, {"joins", "ready\n3\n"}};
    for (size_t i = 0; i < BP_COUNT_OF(programs); i++) {
        test_process *program = start_waiting(injectable[_i], "python", programs[i][0]);
        test_send(program, "a");
        test_run_ok("blockpipe collect --inject -p %d -d 50ms -o " TRACE, program->pid);
        ck_assert_uint_gt(figure_of(complete_report(TRACE), programs[i][0], "total_ns"), 0);
        test_send(program, "bc");
        test_close_input(program);
        test_result result = test_finish(program);
        ck_assert_str_eq(result.out, programs[i][1]);
        ck_assert_str_eq(result.err, "");
        ck_assert_str_eq(test_run_ok("ls | grep -c '^blockpipe-' || true"), "0\n");
    }
}
END_TEST

static void assert_refused(test_process *program, const char *reason)
{
    test_result result = test_run("blockpipe collect --inject -p %d -o " TRACE, program->pid);
    assert_one_line_error(result, 1, reason);
    assert_contains(result.err, "blockpipe run");
    ck_assert_str_eq(test_read_file(program->err_path, NULL), "");
}

START_TEST(where_loading_cannot_work_the_message_says_why)
{
    assert_refused(start_waiting(OLDEST_PYTHON, "python", "reads"), "older than 3.14");
    assert_refused(start_waiting(PYTHON_3_13, "python", "reads"), "older than 3.14");
    assert_refused(
        start_waiting(NEWEST_PYTHON, "env PYTHON_DISABLE_REMOTE_DEBUG=1 python", "reads"),
        "PYTHON_DISABLE_REMOTE_DEBUG");
    assert_refused(start_waiting(NEWEST_PYTHON, "python", "deadlocks"), "all wait for locks");
    assert_refused(start_when_ready("sh -c 'echo ready; read line'"), "only Python 3.14");
}
END_TEST

Suite *test_suite(void)
{
    require_pythons();
    Suite *suite = suite_create("python.attach");
    TCase *hung = test_case(suite, "hung");
    add_python_test(hung, a_process_stuck_in_a_regular_expression_gives_a_whole_trace);
    add_python_test(hung, stack_shows_the_line_of_a_hung_process_and_its_tasks);
    tcase_add_test(hung, a_command_that_gets_stuck_keeps_the_calls_that_it_made);
    tcase_add_test(hung, counting_begins_when_the_hang_ends);
    TCase *unprepared = test_case(suite, "unprepared");
    add_python_test(unprepared, a_python_in_a_virtual_environment_needs_no_launcher);
    tcase_add_loop_test(unprepared, a_blocked_python_is_loaded_into_and_goes_on_as_before, 0,
                        BP_COUNT_OF(injectable));
    tcase_add_test(unprepared, where_loading_cannot_work_the_message_says_why);
    return suite;
}
