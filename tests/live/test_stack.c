/* `blockpipe stack` on Lua. The suites of Python and .NET have theirs. */
#include "tests/live/programs.h"

static test_process *start_program(const char *last_line)
{
    test_write_file("app.lua", test_format("local function inner()\n"
                                           "  print('ready') io.stdout:flush()\n"
                                           "  %s\n"
                                           "end\n"
                                           "inner()\n",
                                           last_line));
    test_process *program = test_start("blockpipe-lua app.lua '\033[2J'");
    test_wait_for_out(program, "ready");
    return program;
}

START_TEST(a_process_that_spins_shows_its_line)
{
    test_process *program = start_program("local turns = 0 while true do turns = turns + 1 end");
    test_result result = test_run("blockpipe stack -p %d", program->pid);
    ck_assert_int_eq(result.status, 0);
    ck_assert_str_eq(result.err, "");
    assert_contains(result.out, test_format("Process %d (Lua 5.4", program->pid));
    assert_contains(result.out, ": running\n    inner  ");
    assert_contains(result.out, "app.lua:3\n    main chunk  ");
    assert_lacks(result.out, "\033");
}
END_TEST

START_TEST(several_blocked_processes_show_where_they_wait)
{
    test_process *worker = start_worker("", "");
    test_process *program = start_program("io.read()");
    const cJSON *processes = json_member(
        test_json(test_run_ok("blockpipe stack --json -p %d -p %d", program->pid, worker->pid)),
        "processes");
    ck_assert_int_eq(cJSON_GetArraySize(processes), 2);
    const cJSON *own = cJSON_GetArrayItem(processes, program->pid > worker->pid);
    ck_assert_uint_eq(json_number(own, "pid"), program->pid);
    ck_assert_int_eq(cJSON_GetArraySize(json_member(own, "threads")), 1);
    const cJSON *thread = json_member(own, "threads")->child;
    ck_assert(cJSON_IsTrue(json_member(thread, "waiting")));
    const cJSON *caller = cJSON_GetArrayItem(json_member(thread, "frames"), 1);
    ck_assert_str_eq(json_text(caller, "name"), "inner");
    ck_assert_uint_eq(json_number(caller, "line"), 3);
}
END_TEST

START_TEST(what_has_no_stack_to_show_is_explained)
{
    assert_one_line_error(test_run("blockpipe stack -p %d", test_start("cat")->pid), 1, "--inject");
    assert_one_line_error(test_run("blockpipe stack -- true"), 2, "blockpipe run");
}
END_TEST

START_TEST(the_cpu_clock_leaves_a_blocked_process_out)
{
    test_process *blocked = start_worker("", "");
    test_process *busy = start_worker("", "spin");
    test_run_ok("blockpipe collect --clock cpu -d 300ms -p %d -p %d -o out", blocked->pid,
                busy->pid);
    const cJSON *report = complete_report("out");
    ck_assert_str_eq(json_text(report, "clock"), "cpu");
    ck_assert_uint_gt(json_number(report_function(report, "obey"), "total_ns"), 0);
    ck_assert_uint_eq(json_number(report, "waiting_ns"), 0);
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("blockpipe-lua");
    Suite *suite = suite_create("stack");
    TCase *tests = test_case(suite, "lua");
    tcase_add_test(tests, a_process_that_spins_shows_its_line);
    tcase_add_test(tests, several_blocked_processes_show_where_they_wait);
    tcase_add_test(tests, what_has_no_stack_to_show_is_explained);
    tcase_add_test(tests, the_cpu_clock_leaves_a_blocked_process_out);
    return suite;
}
