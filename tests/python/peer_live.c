/* Attaching to running programs. */
#include <signal.h>
#include <stdlib.h>

#include "tests/python/pythons.h"

static void command(test_process *program, const char *line)
{
    static int sent;
    test_send(program, test_format("%s; print('sent', %d)\n", line, ++sent));
    test_wait_for_out(program, test_format("sent %d\n", sent));
}

static test_process *start_commands(int python)
{
    use_python(python);
    return start_when_ready("blockpipe-python $PROGRAMS/commands.py");
}

START_TEST(calls_are_counted_by_default_and_only_while_attached)
{
    test_process *program = start_commands(_i);
    assert_contains(test_run_ok("blockpipe ps --json"), test_format("%d", program->pid));
    command(program, "fib(10)");
    test_process *collector = attach(program, "-o calls.nettrace");
    command(program, "fib(20)");
    detach(collector);
    cJSON *report = complete_report("calls.nettrace");
    ck_assert_uint_eq(calls_of(report, "fib"), 21891);
    ck_assert_uint_eq(calls_of(report, "idle"), 0);
    ck_assert(cJSON_IsNull(json_member(report_function(report, "fib"), "blocks")));
}
END_TEST

START_TEST(overlapping_sessions_each_see_their_own_stretch)
{
    test_process *program = start_commands(_i);
    const char *source =
        test_read_file(test_source_path("tests/python/programs/commands.py"), NULL);
    test_process *first = attach(program, "--counts blocks --filter '*fib' -o first.nettrace");
    command(program, "fib(5)");
    test_process *second = attach(program, "--counts blocks -o second.nettrace");
    command(program, "fib(10)");
    detach(first);
    command(program, "fib(5)");
    detach(second);
    int line = line_with(source, "return number");
    ck_assert_int_eq(lcov_line_count(lcov_record("first.nettrace", "commands.py"), line), 15 + 177);
    const char *record = lcov_record("second.nettrace", "commands.py");
    ck_assert_int_eq(lcov_line_count(record, line), 177 + 15);
    /* The loop was waiting for its next line, inside FOR_ITER, when counting began. */
    ck_assert_int_eq(lcov_line_count(record, line_with(source, "exec(line)")), 2);
}
END_TEST

START_TEST(genhtml_shows_the_handlers_that_a_running_server_ran)
{
    use_python(_i);
    test_process *server = start_when_ready("blockpipe-python $PROGRAMS/server.py");
    long port = strtol(test_read_file(server->out_path, NULL), NULL, 10);
    test_run_ok("python $PROGRAMS/fetch.py %ld /delete /user/root", port);
    test_process *collector = attach(server, "--counts blocks -o live.nettrace");
    test_run_ok("python $PROGRAMS/fetch.py %ld / / / /user/1 /user/2 /user/3 /user/x", port);
    detach(collector);
    assert_contains(test_run_ok("python $PROGRAMS/fetch.py %ld /delete", port), "gone");

    test_run_ok("blockpipe export live.nettrace --format lcov -o all.info");
    assert_lacks(test_read_file("all.info", NULL), "/python/blockpipe/");
    test_run_ok("genhtml -q -o all all.info");
    const char *page = test_run_ok("sed 's/<[^>]*>//g; s/  */ /g' "
                                   "$(find all -path '*programs/server.py.gcov.html')");
    assert_contains(page, " 3 : return &quot;home&quot;");
    assert_contains(page, " 0 : return &quot;an administrator&quot;");
    assert_contains(page, " 4 : number = int(name)");
    assert_contains(page, " 3 : return f&quot;user");
    assert_contains(page, " 0 : return &quot;gone&quot;");
    assert_contains(page, " 1 : status, body = 400");
    assert_contains(page, " 7 : self.end_headers()");
}
END_TEST

START_TEST(stock_dotnet_trace_attaches)
{
    test_process *program = start_commands(NEWEST_PYTHON);
    test_send(program, "while True: fib(25)\n");
    test_run_ok("dotnet-trace collect -p %d --duration 00:00:00:01 -o stock.nettrace "
                "--format speedscope",
                program->pid);
    assert_contains(test_read_file("stock.speedscope.json", NULL), "commands.py!commands.fib(");
    ck_assert_uint_gt(
        json_number(report_function(complete_report("stock.nettrace"), "fib"), "self_samples"), 0);
}
END_TEST

static cJSON *holdings_after_cycles(test_process *program, int cycles, const char *label)
{
    static const char *const modes[] = {"blocks", "calls", "blocks", "none"};
    for (int cycle = 0; cycle < cycles; cycle++)
        test_run_ok("blockpipe collect -p %d --counts %s --duration 5ms -o cycle.nettrace",
                    program->pid, modes[cycle % 4]);
    complete_report("cycle.nettrace");
    test_send(program, test_format("%s\n", label));
    test_wait_for_out(program, test_format("%s (", label));
    return test_json(strrchr(test_read_file(program->err_path, NULL), '{'));
}

START_TEST(two_hundred_cycles_under_load_change_nothing_and_leak_nothing)
{
    use_python(_i);
    setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0", 1); /* cached chunks count as used */
    test_process *program = start_when_ready("blockpipe-python $PROGRAMS/under_load.py");
    cJSON *warm = holdings_after_cycles(program, 40, "warm");
    cJSON *end = holdings_after_cycles(program, 160, "end");
    ck_assert_uint_gt(json_number(end, "rounds"), json_number(warm, "rounds"));
    ck_assert_uint_le(json_number(end, "files"), json_number(warm, "files") + 1);
    /* Under one object and 200 bytes for each of the 160 cycles. */
    ck_assert_uint_lt(json_number(end, "objects"), json_number(warm, "objects") + 160);
    ck_assert_uint_lt(json_number(end, "heap"), json_number(warm, "heap") + 160 * 200);
    test_close_input(program);
    test_result result = test_finish(program);
    ck_assert_int_eq(result.status, 0);
    ck_assert_str_eq(result.out,
                     test_run_ok("printf 'warm\\nend\\n' | python $PROGRAMS/under_load.py"));
}
END_TEST

START_TEST(an_exit_in_mid_session_ends_the_stream_properly)
{
    static const struct {
        const char *line;
        int status;
    } exits[] = {{"sys.exit(3)", 3},
                 {"os._exit(4)", 4},
                 {"1 / 0", 1},
                 {"import threading; threading.Thread(target=lambda: [fib(2 ** 20) for _ in "
                  "iter(int, 1) if 0], daemon=True).start(); sys.exit(0)",
                  0}};
    for (size_t i = 0; i < BP_COUNT_OF(exits); i++) {
        test_process *program = start_commands(_i);
        test_process *collector = attach(program, "--counts blocks -o exit.nettrace");
        test_send(program, test_format("fib(15); %s\n", exits[i].line));
        ck_assert_int_eq(test_finish(program).status, exits[i].status);
        ck_assert_int_eq(test_finish(collector).status, 0);
        cJSON *fib = report_function(complete_report("exit.nettrace"), "fib");
        ck_assert_uint_eq(json_number(json_member(fib, "blocks")->child, "count"), 1973);
        ck_assert_str_eq(test_run_ok("ls | grep -c 'socket$' || true"), "0\n");
    }
}
END_TEST

START_TEST(each_child_process_has_a_trace_of_its_own)
{
    static const char *const ways[] = {"os.fork", "fork", "spawn", "forkserver"};
    use_python(_i);
    for (size_t way = 0; way < BP_COUNT_OF(ways); way++) {
        test_result result = test_run(
            "BLOCKPIPE_OUTPUT={pid}.nettrace blockpipe-python $PROGRAMS/children.py %s", ways[way]);
        ck_assert_str_eq(result.err, "");
        cJSON *pids = test_json(result.out);
        const char *parent = test_format("%lu.nettrace", json_number(pids, "parent"));
        const char *child = test_format("%lu.nettrace", json_number(pids, "child"));
        ck_assert_uint_eq(calls_of(complete_report(parent), "task"), 5);
        ck_assert_uint_eq(calls_of(complete_report(child), "task"), 100);
    }
}
END_TEST

START_TEST(a_child_forked_in_mid_session_is_attachable_and_counted_apart)
{
    test_process *program = start_commands(_i);
    test_process *collector = attach(program, "--counts blocks -o parent.nettrace");
    test_send(program, "fib(5); os.fork() and os.wait() or print('child', os.getpid(), 'ready')\n");
    const char *out = test_wait_for_out(program, " ready\n");
    test_process child = {.pid = (pid_t)strtol(strstr(out, "child ") + 6, NULL, 10)};
    test_process *second = attach(&child, "--counts blocks -o child.nettrace");
    test_send(program, "fib(10); sys.exit()\n");
    ck_assert_int_eq(test_finish(second).status, 0);
    detach(collector);
    ck_assert_uint_eq(calls_of(complete_report("parent.nettrace"), "fib"), 15);
    ck_assert_uint_eq(calls_of(complete_report("child.nettrace"), "fib"), 177);
    ck_assert_str_eq(test_read_file(program->err_path, NULL), "");
}
END_TEST

START_TEST(a_source_edited_after_loading_is_reported_as_changed)
{
    test_write_file("edited.py", "def answer():\n    return 1\n");
    test_process *program = start_commands(_i);
    command(program, "sys.path.append('.'); import edited");
    /* A file's times advance in steps of a few milliseconds. */
    test_run_ok("touch loaded");
    wait_until(test_run("echo >> edited.py; test edited.py -nt loaded").status == 0);
    detach(attach(program, "--counts blocks -o edited.nettrace"));
    assert_contains(test_run("blockpipe export edited.nettrace --format lcov -o x.info").err,
                    "edited.py has changed");
}
END_TEST

Suite *test_suite(void)
{
    require_pythons();
    test_require_program("genhtml");
    test_require_program("dotnet-trace");
    Suite *suite = suite_create("python.live");
    TCase *sessions = test_case(suite, "sessions");
    add_python_test(sessions, calls_are_counted_by_default_and_only_while_attached);
    add_python_test(sessions, overlapping_sessions_each_see_their_own_stretch);
    add_python_test(sessions, an_exit_in_mid_session_ends_the_stream_properly);
    tcase_add_test(sessions, a_source_edited_after_loading_is_reported_as_changed);
    TCase *children = test_case(suite, "children");
    add_python_test(children, each_child_process_has_a_trace_of_its_own);
    add_python_test(children, a_child_forked_in_mid_session_is_attachable_and_counted_apart);
    TCase *peers = test_case(suite, "peers");
    add_python_test(peers, genhtml_shows_the_handlers_that_a_running_server_ran);
    tcase_add_test(peers, stock_dotnet_trace_attaches);
    add_python_test(test_case(suite, "cycles"),
                    two_hundred_cycles_under_load_change_nothing_and_leak_nothing);
    return suite;
}
