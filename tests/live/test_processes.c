/* Several processes in one trace, and a process tree that changes while it is recorded. */
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/live/programs.h"

static uint64_t sum_over(const char *pattern, const char *function, const char *key)
{
    glob_t files;
    ck_assert_int_eq(glob(pattern, 0, NULL, &files), 0);
    uint64_t sum = 0;
    for (size_t index = 0; index < files.gl_pathc; index++) {
        ck_assert(is_complete(files.gl_pathv[index]));
        sum += figure_in(files.gl_pathv[index], function, key);
    }
    globfree(&files);
    return sum;
}

static void wait_for_recording(test_process *collector, pid_t pid)
{
    test_wait_for_err(collector, test_format("Recording process %d ", pid));
}

/* Its functions have the ids, addresses and counters that the worker's have in their process. */
static test_process *start_other(void)
{
    test_write_file("other.lua", "local function rest() end\n"
                                 "print('ready') io.stdout:flush()\n"
                                 "for count in io.lines() do\n"
                                 "  for _ = 1, count do rest() end\n"
                                 "  print('did ' .. count) io.stdout:flush()\n"
                                 "end\n");
    test_process *other = test_start("blockpipe-lua other.lua");
    test_wait_for_out(other, "ready");
    return other;
}

static test_process *record_both(test_process *worker, test_process *other, const char *options)
{
    test_process *collector = start_collect(
        test_format("-p %d -p %d -p %d %s", worker->pid, other->pid, other->pid, options));
    wait_for_recording(collector, worker->pid);
    wait_for_recording(collector, other->pid);
    return collector;
}

START_TEST(several_pids_give_one_trace_that_reads_while_it_grows)
{
    test_process *worker = start_worker("", "");
    test_process *other = start_other();
    test_process *collector = record_both(worker, other, "-o out");
    make_worker_work(worker, 1000);
    make_worker_work(other, 77);
    wait_until(figure_in("out", "rest", "calls") == 77);
    test_close_input(other);
    test_wait_for_err(collector, test_format("of process %d:", other->pid));
    make_worker_work(worker, 5);
    assert_lacks(finish_collect(collector, SIGINT), "warning");
    cJSON *report = complete_report("out");
    ck_assert_uint_eq(calls_of(report, "work"), 1005);
    ck_assert_uint_eq(calls_of(report, "rest"), 77);
    ck_assert_uint_eq(json_number(report, "lost_events"), 0);
    ck_assert_uint_eq(json_number(report, "unresolved_samples"), 0);
}
END_TEST

START_TEST(with_all_each_pid_gets_a_file)
{
    test_process *worker = start_worker("", "");
    test_process *other = start_other();
    test_process *collector = record_both(worker, other, "--all -o out.nettrace");
    make_worker_work(other, 77);
    detach(collector);
    ck_assert_uint_eq(figure_in(test_format("out.%d.nettrace", other->pid), "rest", "calls"), 77);
    ck_assert_uint_eq(figure_in(test_format("out.%d.nettrace", worker->pid), "rest", "calls"), 0);
}
END_TEST

START_TEST(one_wrong_pid_records_nothing)
{
    assert_one_line_error(
        test_run("blockpipe collect -p %d -p 2000000000 -o out", start_worker("", "")->pid), 1,
        "process 2000000000 does not exist");
    ck_assert(!test_file_exists("out"));
}
END_TEST

START_TEST(a_killed_process_cuts_only_its_own_part)
{
    test_process *worker = start_worker("", "");
    test_process *other = start_other();
    test_process *collector = record_both(worker, other, "-o out");
    kill(other->pid, SIGKILL);
    test_wait_for_err(collector, "ended abruptly");
    make_worker_work(worker, 12);
    detach(collector);
    ck_assert(!is_complete("out"));
    ck_assert_uint_eq(figure_in("out", "work", "calls"), 12);
    assert_contains(test_run("blockpipe report out").err, test_format("process %d", other->pid));
}
END_TEST

START_TEST(a_joint_trace_rotates)
{
    test_process *worker = start_worker("", "");
    test_process *other = start_other();
    test_process *collector = record_both(worker, other, "--rotate 250ms -o out.nettrace");
    uint64_t expected = 0;
    for (unsigned count = 20000; !test_file_exists("out.0003.nettrace"); count++) {
        make_worker_work(worker, count);
        make_worker_work(other, 2 * count);
        expected += count;
    }
    detach(collector);
    ck_assert_uint_eq(sum_over("out.*.nettrace", "work", "calls"), expected);
    ck_assert_uint_eq(sum_over("out.*.nettrace", "rest", "calls"), 2 * expected);
}
END_TEST

START_TEST(children_of_a_command_are_recorded_from_their_start)
{
    const char *worker = worker_command();
    test_write_file("wrapper",
                    test_format("%s 1; %s 20 & (%s 300 &); wait", worker, worker, worker));
    test_run_ok("blockpipe collect --children -o out -- sh wrapper");
    ck_assert_uint_eq(calls_of(complete_report("out"), "work"), 321);
}
END_TEST

START_TEST(without_children_a_further_process_is_named_once)
{
    const char *worker = worker_command();
    test_write_file("wrapper", test_format("%s 1; %s 20; %s 300", worker, worker, worker));
    const char *warning = strstr(test_run("blockpipe collect -o out -- sh wrapper").err, "warning");
    ck_assert_ptr_nonnull(warning);
    assert_contains(warning, "add --children");
    assert_lacks(strstr(warning, "--children") + 1, "--children");
    ck_assert_uint_eq(calls_of(complete_report("out"), "work"), 1);
    assert_lacks(test_run("blockpipe collect -o out -- %s 1", worker).err, "--children");
}
END_TEST

START_TEST(children_that_come_after_an_attach_are_found)
{
    test_write_file("master", test_format("mkfifo one two; %s <one & echo $! >first\n"
                                          "exec 3>one; read line; %s <two & echo $! >second\n"
                                          "exec 4>two; read line; echo 4 >&3; echo 50 >&4\n"
                                          "exec 3>&- 4>&-; wait",
                                          worker_command(), worker_command()));
    test_process *master = test_start("sh master");
    test_wait_for_out(master, "ready");
    test_process *collector = start_collect(test_format("-p %d --children -o out", master->pid));
    test_send(master, "\n");
    wait_until(test_file_exists("second") && strchr(test_read_file("second", NULL), '\n'));
    wait_for_recording(collector, (pid_t)strtol(test_read_file("second", NULL), NULL, 10));
    test_send(master, "\n");
    finish_collect(collector, 0);
    ck_assert_uint_eq(calls_of(complete_report("out"), "work"), 54);
}
END_TEST

START_TEST(a_child_that_lost_its_variable_is_recorded_late_and_named)
{
    test_process *collector =
        test_start("blockpipe collect --children -o out -- env -u DOTNET_DiagnosticPorts %s 1",
                   worker_command());
    test_wait_for_err(collector, "did not connect, so its start is not recorded");
    test_wait_for_err(collector, "Recording process");
    make_worker_work(collector, 40);
    test_close_input(collector);
    finish_collect(collector, 0);
    ck_assert_uint_eq(figure_in("out", "work", "calls"), 40);
}
END_TEST

/* Its port leads nowhere until it is recorded through its socket. */
START_TEST(a_child_that_connects_late_is_recorded_once)
{
    test_write_file("late.sh", "echo \"${DOTNET_DiagnosticPorts%%,*}\" | tr -d '\\n' > port\n"
                               "DOTNET_DiagnosticPorts=late,nosuspend exec \"$@\"\n");
    test_process *collector =
        test_start("blockpipe collect --children -o out -- sh late.sh %s 1", worker_command());
    test_wait_for_err(collector, "Recording process");
    const char *port = test_read_file("port", NULL);
    ck_assert_int_eq(symlink(port, "late"), 0);
    test_run_ok("until [ $(grep -cF %s /proc/net/unix) -gt 1 ]; do sleep 0.05; done", port);
    make_worker_work(collector, 40);
    test_close_input(collector);
    finish_collect(collector, 0);
    ck_assert_uint_eq(figure_in("out", "work", "calls"), 40);
}
END_TEST

START_TEST(top_adds_up_processes_or_shows_one)
{
    test_process *worker = start_worker("", "spin");
    test_write_file("other.lua", "print('ready') io.stdout:flush() while true do end");
    test_process *other = test_start("blockpipe-lua other.lua");
    test_wait_for_out(other, "ready");
    const char *command =
        test_format("blockpipe top -p %d -p %d -d 500ms", worker->pid, other->pid);
    const char *both = test_run_ok("%s", command);
    assert_contains(both, "worker.lua");
    assert_contains(both, "other.lua");
    const char *one = test_run_ok("%s --process %d", command, worker->pid);
    assert_contains(one, "worker.lua");
    assert_lacks(one, "other.lua");
}
END_TEST

START_TEST(run_becomes_its_command)
{
    test_process *shell = test_start("blockpipe run -- sh -c 'echo $$; exit 7'");
    test_result result = test_finish(shell);
    ck_assert_str_eq(result.out, test_format("%d\n", shell->pid));
    ck_assert_int_eq(result.status, 7);
    assert_one_line_error(test_run("blockpipe run -- ./none"), 1, "cannot start './none'");
    assert_one_line_error(test_run("blockpipe run"), 2, "after --");
    assert_one_line_error(test_run("blockpipe collect --inject --name %s", unique_name()), 2,
                          "--inject needs");
    assert_one_line_error(test_run("blockpipe collect --children --listen a"), 2,
                          "--children needs");
}
END_TEST

/* Only root can become another user, and the program must be where that user can reach it. */
START_TEST(a_child_that_becomes_another_user_is_recorded)
{
    test_run_ok("chmod 711 . .. && cp \"$(command -v blockpipe-lua)\" lua && cp '%s' .",
                test_source_path("tests/live/worker.lua"));
    test_run_ok("blockpipe collect -o out -- setpriv --reuid 54321 --regid 54321 --clear-groups "
                "./lua worker.lua 9");
    ck_assert_uint_eq(calls_of(complete_report("out"), "work"), 9);

    test_process *collector = test_start("blockpipe collect -o stranger -- sh -c 'echo "
                                         "$DOTNET_DiagnosticPorts >ports; echo ready; read line'");
    test_wait_for_out(collector, "ready");
    test_run_ok("DOTNET_DiagnosticPorts=$(cat ports) BLOCKPIPE_SUSPEND_LIMIT=200ms setpriv --reuid "
                "54321 --regid 54321 --clear-groups ./lua worker.lua 9");
    test_send(collector, "\n");
    assert_contains(test_finish(collector).err, "nothing was recorded");
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("blockpipe-lua");
    Suite *suite = suite_create("processes");
    TCase *tests = test_case(suite, "pids");
    tcase_add_test(tests, several_pids_give_one_trace_that_reads_while_it_grows);
    tcase_add_test(tests, with_all_each_pid_gets_a_file);
    tcase_add_test(tests, one_wrong_pid_records_nothing);
    tcase_add_test(tests, a_killed_process_cuts_only_its_own_part);
    tcase_add_test(tests, a_joint_trace_rotates);
    tcase_add_test(tests, top_adds_up_processes_or_shows_one);
    tests = test_case(suite, "children");
    tcase_add_test(tests, children_of_a_command_are_recorded_from_their_start);
    tcase_add_test(tests, without_children_a_further_process_is_named_once);
    tcase_add_test(tests, children_that_come_after_an_attach_are_found);
    tcase_add_test(tests, a_child_that_lost_its_variable_is_recorded_late_and_named);
    tcase_add_test(tests, a_child_that_connects_late_is_recorded_once);
    tcase_add_test(tests, run_becomes_its_command);
    if (geteuid() == 0)
        tcase_add_test(tests, a_child_that_becomes_another_user_is_recorded);
    else
        puts("Skipping the test of a child that changes its user: it needs root");
    return suite;
}
