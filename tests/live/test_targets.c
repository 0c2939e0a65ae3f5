/* Each kind of target, and what is said when there is none. */
#include <signal.h>
#include <stdlib.h>

#include "tests/live/programs.h"

static void assert_records(const char *target, test_process *worker, unsigned count)
{
    test_process *collector = start_collect(test_format("%s -o out", target));
    make_worker_work(worker, count);
    finish_collect(collector, SIGINT);
    ck_assert_uint_eq(figure_in("out", "work", "calls"), count);
}

static const char *listening_address(test_process *collector)
{
    const char *line = test_wait_for_err(collector, "Listening on ") + strlen("Listening on ");
    return test_format("%.*s", (int)strcspn(line, "\n"), line);
}

START_TEST(a_process_is_listed_and_found_in_any_tmpdir)
{
    static const char *const folders[] = {"$TMPDIR", "$TMPDIR/a b", "a b"};
    const char *name = unique_name();
    test_run_ok("mkdir 'a b'");
    test_process *worker = start_worker(test_format("env TMPDIR=\"%s\"", folders[_i]),
                                        test_format("/x/%s.lua '\033[2J'", name));
    const cJSON *entry = listed_process(name);
    ck_assert_ptr_nonnull(entry);
    ck_assert_uint_eq(json_number(entry, "pid"), worker->pid);
    assert_contains(json_text(entry, "runtime"), "Lua 5.4");
    const char *table = test_run_ok("blockpipe ps");
    assert_contains(table, name);
    assert_lacks(table, "\033");
    assert_records(test_format("-p %d", worker->pid), worker, 1);
    assert_records(test_format("--name %s", name), worker, 2);
    assert_records(test_format("--socket '%s'", json_text(entry, "socket")), worker, 3);
}
END_TEST

START_TEST(a_name_must_match_exactly_one)
{
    const char *name = unique_name();
    const char *command = test_format("blockpipe collect --name '%s*'", name);
    assert_one_line_error(test_run("%s", command), 1, "no process to attach to is named");
    test_process *first = start_worker("", test_format("%s-a", name));
    start_worker("", test_format("%s-b", name));
    test_result result = test_run("%s", command);
    assert_one_line_error(result, 1, "2 processes are named");
    assert_contains(result.err, test_format("%d", first->pid));
}
END_TEST

/* The sleep is the program's slow start. The second round has a wrapper that stays. */
START_TEST(a_process_that_has_just_begun_is_awaited)
{
    test_process *late =
        test_start("sh -c \"sleep 0.2; %s %s; true\"", _i ? "" : "exec", worker_command());
    test_run_ok("blockpipe collect -o out -d 50ms -p %d %s", late->pid, _i ? "--children" : "");
    assert_contains(test_run_ok("blockpipe report out"), "worker.lua");
}
END_TEST

START_TEST(a_missing_target_is_explained_and_costs_no_file)
{
    test_write_file("out", "precious");
    test_process *plain = test_start("cat");
    const char *command = test_format("blockpipe collect -o out -p %d", plain->pid);
    assert_one_line_error(test_run("%s", command), 1, "has no provider");
    assert_one_line_error(test_run("blockpipe collect -o out -p 2000000000"), 1, "does not exist");
    assert_one_line_error(test_run("blockpipe collect -o out --socket none"), 1, "no socket none");
    assert_one_line_error(test_run("blockpipe collect -o out --socket %0200d", 0), 1, "too long");
    assert_one_line_error(test_run("blockpipe collect -o out --listen %0200d", 0), 1, "too long");
    assert_one_line_error(test_run("blockpipe collect -o out -- ./none"), 1, "cannot start");
    assert_one_line_error(test_run("blockpipe collect -o other --socket out"), 1, "not a socket");
    assert_one_line_error(test_run("blockpipe collect -o other -- ./out"), 1, "its interpreter");
    assert_one_line_error(test_run("blockpipe collect -o out -- 'true 1'"), 1, "do not quote");
    assert_one_line_error(test_run("blockpipe collect -o out -- true"), 1, "no provider in 'true'");
    assert_one_line_error(test_run("blockpipe collect -o out -- sh -c 'exit 9'"), 9, "nothing was");
    ck_assert_str_eq(test_read_file("out", NULL), "precious");
    ck_assert_str_eq(test_run_ok("ls"), "out\n");
}
END_TEST

START_TEST(a_stale_socket_is_called_stale)
{
    const char *name = unique_name();
    test_process *worker = start_worker("", name);
    kill(worker->pid, SIGKILL);
    test_finish(worker);
    ck_assert_ptr_null(listed_process(name));
    assert_one_line_error(test_run("blockpipe collect -p %d", worker->pid), 1, "stale socket");
    assert_one_line_error(test_run("blockpipe collect --socket dotnet-diagnostic-*"), 1, "stale");
}
END_TEST

START_TEST(a_process_that_connects_is_recorded_from_its_start)
{
    static const char *const addresses[] = {"port.sock", "127.0.0.1:0", "ws://127.0.0.1:0/a"};
    test_process *collector = test_start("blockpipe collect --listen %s -o out", addresses[_i]);
    test_run_ok("DOTNET_DiagnosticPorts='%s' %s 123", listening_address(collector),
                worker_command());
    finish_collect(collector, 0);
    ck_assert(is_complete("out"));
    ck_assert_uint_eq(figure_in("out", "work", "calls"), 123);
    ck_assert(!test_file_exists("port.sock"));
}
END_TEST

START_TEST(plain_tcp_stays_on_loopback)
{
    assert_one_line_error(test_run("blockpipe collect --listen 0.0.0.0:0"), 1, "no access token");
}
END_TEST

START_TEST(a_listener_records_all_comers_until_it_is_stopped)
{
    test_process *collector = test_start("blockpipe collect --listen port --all -o 'out-{pid}'");
    setenv("DOTNET_DiagnosticPorts", listening_address(collector), 1);
    test_process *first = start_worker("", "11");
    test_close_input(first);
    test_finish(first);
    test_wait_for_err(collector, "Wrote");
    test_process *second = start_worker("", "22");
    test_wait_for_out(second, "did 22");
    finish_collect(collector, SIGTERM);
    ck_assert_uint_eq(figure_in(test_format("out-%d", first->pid), "work", "calls"), 11);
    ck_assert_uint_eq(figure_in(test_format("out-%d", second->pid), "work", "calls"), 22);
}
END_TEST

START_TEST(a_launched_command_keeps_its_streams_and_status)
{
    test_write_file("echo.lua", "io.write(io.read('a')) io.stderr:write('oops\\n') os.exit(42)");
    test_result result =
        test_run("printf 'a\\n\\nb' | blockpipe collect -o out -- blockpipe-lua echo.lua");
    ck_assert_int_eq(result.status, 42);
    ck_assert_str_eq(result.out, "a\n\nb");
    assert_contains(result.err, "oops\n");
    ck_assert(is_complete("out"));
}
END_TEST

START_TEST(a_launch_works_in_a_tmpdir_that_suits_no_socket)
{
    const char *folder = _i == 0 ? test_format("%0120d", 0) : "a,b";
    test_run_ok("mkdir %s && TMPDIR=$PWD/%s blockpipe collect -o out -- %s 5", folder, folder,
                worker_command());
    ck_assert_uint_eq(figure_in("out", "work", "calls"), 5);
}
END_TEST

/* A descendant that nobody resumed would wait for an hour. */
static void run_wrapper(const char *options)
{
    const char *worker = worker_command();
    test_write_file("wrapper",
                    test_format("%s 1; %s 2 second & %s 3; wait", worker, worker, worker));
    const char *out =
        test_run_ok("BLOCKPIPE_SUSPEND_LIMIT=3600s blockpipe collect %s -- sh wrapper", options);
    for (int count = 1; count <= 3; count++)
        assert_contains(out, test_format("did %d", count));
}

START_TEST(a_wrapper_scripts_descendants_all_run)
{
    run_wrapper("-o first");
    ck_assert_uint_eq(figure_in("first", "work", "calls"), 1);
    run_wrapper("-o named --name second");
    ck_assert_uint_eq(figure_in("named", "work", "calls"), 2);
    run_wrapper("-o tree.nettrace --all");
    ck_assert_str_eq(test_run_ok("ls tree.*.nettrace | wc -l"), "3\n");
    test_run_ok("blockpipe merge tree.*.nettrace -o merged");
    ck_assert_uint_eq(figure_in("merged", "work", "calls"), 6);
}
END_TEST

START_TEST(a_stop_reaches_a_launched_command_after_the_trace_is_whole)
{
    const char *name = unique_name();
    test_process *collector =
        start_collect(test_format("-o out %s -- sh -c \"%s %s; true\"",
                                  _i == 0 ? "--duration 200ms" : "", worker_command(), name));
    if (_i == 1)
        kill(collector->pid, SIGTERM);
    wait_until(!listed_process(name));
    ck_assert_int_eq(test_finish(collector).status, _i == 0 ? 0 : 128 + SIGTERM);
    ck_assert(is_complete("out"));
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("blockpipe-lua");
    Suite *suite = suite_create("targets");
    TCase *tests = test_case(suite, "attach");
    tcase_add_loop_test(tests, a_process_is_listed_and_found_in_any_tmpdir, 0, 3);
    tcase_add_test(tests, a_name_must_match_exactly_one);
    tcase_add_loop_test(tests, a_process_that_has_just_begun_is_awaited, 0, 2);
    tcase_add_test(tests, a_missing_target_is_explained_and_costs_no_file);
    tcase_add_test(tests, a_stale_socket_is_called_stale);
    tests = test_case(suite, "listen");
    tcase_add_loop_test(tests, a_process_that_connects_is_recorded_from_its_start, 0, 3);
    tcase_add_test(tests, plain_tcp_stays_on_loopback);
    tcase_add_test(tests, a_listener_records_all_comers_until_it_is_stopped);
    tests = test_case(suite, "launch");
    tcase_add_test(tests, a_launched_command_keeps_its_streams_and_status);
    tcase_add_loop_test(tests, a_launch_works_in_a_tmpdir_that_suits_no_socket, 0, 2);
    tcase_add_test(tests, a_wrapper_scripts_descendants_all_run);
    tcase_add_loop_test(tests, a_stop_reaches_a_launched_command_after_the_trace_is_whole, 0, 2);
    return suite;
}
