/* What a program must not notice, and the children that must not be missed. */
#include <stdlib.h>

#include "tests/python/pythons.h"

START_TEST(a_lock_on_a_source_file_is_kept)
{
    static const char locker[] = "import fcntl, sys\n"
                                 "held = open(__file__, 'r+')\n"
                                 "fcntl.lockf(held, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, 5)\n"
                                 "print('ready')\n"
                                 "for line in sys.stdin: exec(compile(line, __file__, 'exec'))\n";
    use_python(_i);
    test_write_file("single.py", locker);
    test_process *program = start_when_ready("blockpipe-python single.py");
    test_process *collector = attach(program, "-o locked.nettrace");
    test_send(program, "print('more code')\n");
    test_wait_for_out(program, "more code");
    detach(collector);
    assert_contains(test_run("python single.py </dev/null").err, "BlockingIOError");
    assert_contains(test_run_ok("blockpipe annotate locked.nettrace single.py"), "fcntl.lockf");
}
END_TEST

START_TEST(a_child_that_a_thread_forks_ends_with_that_thread)
{
    use_python(_i);
    test_write_file("forks.py", "import os, threading\n"
                                "def work():\n"
                                "    child = os.fork()\n"
                                "    sum(n for n in range(1000))\n"
                                "    if child: print('status', os.waitpid(child, 0)[1])\n"
                                "thread = threading.Thread(target=work)\n"
                                "thread.start()\n"
                                "thread.join()\n");
    ck_assert_str_eq(test_run_ok("blockpipe run -- python forks.py"), "status 0\n");
    assert_contains(test_run_ok("blockpipe collect --inject --children --counts calls -o out "
                                "-- python forks.py"),
                    "status 0\n");
    ck_assert_uint_eq(calls_of(complete_report("out"), "work.<locals>.<genexpr>"), 2);
}
END_TEST

START_TEST(a_subinterpreter_that_shares_the_allocator_is_left_alone)
{
    static const char program_text[] =
        "import _testcapi, select, sys\n"
        "print('ready')\n"
        "while not select.select([sys.stdin], [], [], 0)[0]:\n"
        "    _testcapi.run_in_subinterp_with_config(\n"
        "        '[str(n) for n in range(50000)]', use_main_obmalloc=True, allow_fork=False,\n"
        "        allow_exec=False, allow_threads=False, allow_daemon_threads=False,\n"
        "        check_multi_interp_extensions=True, gil=2)\n";
    use_python(OLDEST_PYTHON);
    test_write_file("shares.py", program_text);
    test_process *program = start_when_ready("blockpipe-python shares.py");
    for (int round = 0; round < 12; round++)
        test_run_ok("blockpipe collect -p %d -d 5ms --counts %s -o shared.nettrace", program->pid,
                    round % 2 ? "blocks" : "calls");
    test_close_input(program);
    test_result result = test_finish(program);
    ck_assert_int_eq(result.status, 0);
    ck_assert_str_eq(result.err, "");
}
END_TEST

START_TEST(only_the_launched_program_is_told_of_trouble)
{
    use_python(_i);
    test_write_file("parent.py", "import os, subprocess, sys\n"
                                 "print('--', file=sys.stderr)\n"
                                 "subprocess.run([sys.executable, '-c', 'pass'])\n"
                                 "os.fork() or os._exit(0)\n"
                                 "os.wait()\n");
    const char *said = test_run("BLOCKPIPE_OUTPUT=absent/{pid} blockpipe-python parent.py").err;
    assert_contains(said, "cannot record to");
    ck_assert_str_eq(strstr(said, "--\n"), "--\n");
}
END_TEST

START_TEST(one_file_is_one_file_however_it_is_reached)
{
    use_python(_i);
    test_run_ok("mkdir \"$(printf 'b\\344r')\" && ln -s b?r link && "
                "echo 'def shared(): pass' > link/part.py");
    test_write_file("main.py",
                    "import runpy\n"
                    "for path in 'b\\udce4r/part.py', './link//part.py', 'link/../link/part.py':\n"
                    "    runpy.run_path(path)['shared']()\n");
    test_run_ok("BLOCKPIPE_OUTPUT=paths.nettrace blockpipe-python main.py");
    ck_assert_uint_eq(calls_of(complete_report("paths.nettrace"), "shared"), 3);
    assert_contains(test_run_ok("blockpipe annotate paths.nettrace shared"), "def shared(): pass");
}
END_TEST

START_TEST(a_relative_name_means_the_folder_that_it_was_compiled_in)
{
    use_python(_i);
    test_run_ok("mkdir here there && echo 'def near(): pass' > here/part.py && "
                "echo 'def far(): pass' > there/part.py");
    test_write_file("main.py", "import os, blockpipe\n"
                               "blockpipe.start()\n"
                               "for folder in 'here', '../there':\n"
                               "    os.chdir(folder)\n"
                               "    exec(compile(open('part.py').read(), 'part.py', 'exec'))\n"
                               "with blockpipe.record('../paths.nettrace'):\n"
                               "    near(), far()\n");
    test_run_ok("python main.py");
    const cJSON *report = complete_report("paths.nettrace");
    assert_contains(json_text(report_function(report, "near"), "path"), "/here/part.py");
    assert_contains(json_text(report_function(report, "far"), "path"), "/there/part.py");
}
END_TEST

START_TEST(unrelated_code_from_strings_merges_without_a_warning)
{
    use_python(_i);
    test_run_ok("BLOCKPIPE_OUTPUT=one blockpipe-python -c 'print(1)' && "
                "BLOCKPIPE_OUTPUT=two blockpipe-python -c 'for n in 1, 2: print(n)'");
    test_result merged = test_run("blockpipe merge one two -o sum");
    ck_assert_int_eq(merged.status, 0);
    assert_lacks(merged.err, "two schemas");
}
END_TEST

START_TEST(a_recording_waits_while_an_audit_hook_holds_up_an_attach)
{
    static const char program_text[] =
        "import blockpipe, sys, threading, time\n"
        "is_switching = threading.Event()\n"
        "def hook(event, arguments):\n"
        "    if 'register_callback' in event and not is_switching.is_set():\n"
        "        is_switching.set()\n"
        "        time.sleep(0.2)\n"
        "def job(): pass\n"
        "sys.addaudithook(hook)\n"
        "print('ready')\n"
        "is_switching.wait()\n"
        "with blockpipe.record('own.nettrace'):\n"
        "    job()\n";
    use_python(_i);
    test_write_file("audited.py", program_text);
    test_process *program = start_when_ready("blockpipe-python audited.py");
    test_run("blockpipe collect -p %d -o outer.nettrace", program->pid);
    ck_assert_str_eq(test_finish(program).err, "");
    ck_assert_uint_eq(calls_of(complete_report("own.nettrace"), "job"), 1);
}
END_TEST

static const char *const families[] = {"forks", "pool fork", "pool spawn", "terminated_early",
                                       "moves", "execs"};

START_TEST(children_write_every_call_to_their_files)
{
    use_python(_i);
    for (size_t i = 0; i < BP_COUNT_OF(families); i++) {
        test_result result =
            test_run("rm -f *.trace; BLOCKPIPE_OUTPUT={pid}.trace blockpipe-python "
                     "$PROGRAMS/family.py %s | cat",
                     families[i]);
        ck_assert_str_eq(result.err, "");
        test_run_ok("blockpipe merge *.trace -o all.nettrace");
        uint64_t calls = calls_of(complete_report("all.nettrace"), "job");
        ck_assert_msg(calls == 7, "%s: %d calls", families[i], (int)calls);
    }
}
END_TEST

START_TEST(a_collector_gets_every_call_of_the_children)
{
    use_python(_i);
    for (size_t i = 0; i < BP_COUNT_OF(families); i++) {
        test_run_ok("blockpipe collect --inject --children -o all.nettrace -- "
                    "python $PROGRAMS/family.py %s",
                    families[i]);
        uint64_t calls = calls_of(complete_report("all.nettrace"), "job");
        ck_assert_msg(calls == 7, "%s: %d calls", families[i], (int)calls);
    }
}
END_TEST

Suite *test_suite(void)
{
    require_pythons();
    Suite *suite = suite_create("python.guest");
    TCase *harm = test_case(suite, "harm");
    tcase_add_test(harm, a_lock_on_a_source_file_is_kept);
    tcase_add_loop_test(harm, a_child_that_a_thread_forks_ends_with_that_thread, OLDEST_PYTHON,
                        NEWEST_PYTHON + 1);
    tcase_add_test(harm, a_subinterpreter_that_shares_the_allocator_is_left_alone);
    tcase_add_test(harm, only_the_launched_program_is_told_of_trouble);
    tcase_add_test(harm, a_recording_waits_while_an_audit_hook_holds_up_an_attach);
    TCase *paths = test_case(suite, "paths");
    tcase_add_test(paths, one_file_is_one_file_however_it_is_reached);
    tcase_add_test(paths, a_relative_name_means_the_folder_that_it_was_compiled_in);
    tcase_add_test(paths, unrelated_code_from_strings_merges_without_a_warning);
    TCase *children = test_case(suite, "children");
    tcase_add_test(children, children_write_every_call_to_their_files);
    tcase_add_loop_test(children, a_collector_gets_every_call_of_the_children, NEWEST_PYTHON,
                        NEWEST_PYTHON + 1);
    return suite;
}
