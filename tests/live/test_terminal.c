/* `collect` on a real pseudo-terminal, alone and with a launched command. */
#include "tests/live/programs.h"
#include "tests/live/terminal.h"

static void launch(const char *options, const char *script, const char *afterwards)
{
    test_write_file("wrapper", test_format("echo $$ > pid; %s", script));
    start_on_terminal(
        test_format("blockpipe collect -o out %s -- sh wrapper; echo status $?; %s; read x",
                    options, afterwards));
    type_and_see("", "ready");
}

static bool command_is_in_state(const char *state)
{
    return strstr(test_run("cat /proc/$(cat pid)/status").out, state) != NULL;
}

START_TEST(collect_shows_its_progress_and_stops_on_enter)
{
    start_on_terminal(test_format("blockpipe collect -p %d -o out; echo status $?; read x",
                                  start_worker("", "spin")->pid));
    type_and_see("", " samples  0 lost");
    type_and_see("\n", "status 0");
    ck_assert(is_complete("out"));
}
END_TEST

START_TEST(a_command_keeps_the_terminal_and_progress_comes_in_plain_lines)
{
    launch("", test_format("test -t 0 && test -t 1 && exec %s", worker_command()), ":");
    type_and_see("", "So far: 0:0");
    assert_lacks(type_and_see("", " samples  0 lost\r\n"), "\033[K");
    type_and_see("12\n", "did 12");
    type_and_see("\4", "status 0");
    ck_assert_uint_eq(figure_in("out", "work", "calls"), 12);
}
END_TEST

/* The wrapper kills the interpreter as soon as it is interrupted itself. */
START_TEST(an_interrupt_reaches_a_command_once_the_trace_is_whole)
{
    launch("", test_format("trap 'kill -9 $!; exit 5' INT; %s spin & wait", worker_command()), ":");
    assert_lacks(type_and_see(CTRL_C, "status 5"), "warning");
    ck_assert(is_complete("out"));
}
END_TEST

START_TEST(the_terminals_other_signals_reach_a_command_too)
{
    launch("",
           test_format("trap 'echo resized' WINCH; trap 'kill -9 $!; echo quit; exit' QUIT; "
                       "%s spin & while :; do wait; done",
                       worker_command()),
           "read x; fg; echo again $?");
    type_and_see(CTRL_Z, "status 148");
    wait_until(command_is_in_state("stopped"));
    type_and_see("\n", "wrapper");
    wait_until(command_is_in_state("sleeping"));
    resize_terminal(30, 90);
    type_and_see("", "resized");
    type_and_see(CTRL_BACKSLASH, "again 131");
    type_and_see("", "quit\r");
}
END_TEST

START_TEST(a_command_can_keep_its_controlling_terminal)
{
    launch("--keep-tty", test_format("exec %s < /dev/tty", worker_command()), ":");
    type_and_see("12\n", "did 12");
    type_and_see("\4", "status 0");
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("blockpipe-lua");
    Suite *suite = suite_create("terminal");
    TCase *tests = test_case(suite, "terminal");
    tcase_add_test(tests, collect_shows_its_progress_and_stops_on_enter);
    tcase_add_test(tests, a_command_keeps_the_terminal_and_progress_comes_in_plain_lines);
    tcase_add_test(tests, an_interrupt_reaches_a_command_once_the_trace_is_whole);
    tcase_add_test(tests, the_terminals_other_signals_reach_a_command_too);
    tcase_add_test(tests, a_command_can_keep_its_controlling_terminal);
    return suite;
}
