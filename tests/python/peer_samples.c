/* Where samples put the time. Shares are loose, since the machine may be busy. */
#include <stdlib.h>

#include "tests/python/pythons.h"

static cJSON *sample(int python, const char *arguments)
{
    use_python(python);
    test_run_ok("python $PROGRAMS/sampled.py %s", arguments);
    return complete_report("samples.nettrace");
}

static uint64_t figure(const cJSON *report, const char *function, const char *key)
{
    const cJSON *found = report_find_function(report, function);
    return found ? json_number(found, key) : 0;
}

static void assert_threads_are_told_apart(const cJSON *report)
{
    uint64_t sleeping_ns = figure(report, "sleeps", "total_ns");
    uint64_t computing_ns = figure(report, "computes", "total_ns");
    ck_assert_uint_gt(sleeping_ns, 200000000);
    ck_assert_uint_gt(computing_ns, 200000000);
    ck_assert_uint_gt(figure(report, "sleeps", "total_waiting_ns"), sleeping_ns * 9 / 10);
    ck_assert_uint_lt(figure(report, "computes", "total_waiting_ns"), computing_ns / 4);
    ck_assert_uint_gt(figure(report, "Thread.join", "total_waiting_ns"), 200000000);
    const char *threads = test_keep(cJSON_Print(json_member(report, "threads")));
    assert_contains(threads, "the sleeper");
    assert_contains(threads, "the worker");
    assert_contains(threads, "MainThread");
}

START_TEST(every_thread_is_sampled_and_waiting_is_marked)
{
    assert_threads_are_told_apart(sample(_i, "threads"));
}
END_TEST

START_TEST(sampling_works_where_process_vm_readv_is_forbidden)
{
    assert_threads_are_told_apart(sample(_i, "threads sandboxed"));
}
END_TEST

START_TEST(c_code_that_holds_the_gil_is_charged_to_its_caller)
{
    cJSON *report = sample(_i, "holding_the_gil");
    uint64_t operator_ns = figure(report, "long_operator", "self_ns");
    ck_assert_uint_gt(figure(report, "long_operator", "self_samples"), 5);
    ck_assert_uint_gt(figure(report, "long_call", "self_ns"), 150000000);
    ck_assert_uint_lt(figure(report, "innocent", "total_ns"), operator_ns / 4);
}
END_TEST

START_TEST(a_task_is_shown_under_its_event_loop)
{
    sample(_i, "tasks");
    test_run_ok("blockpipe export samples.nettrace --format folded -o stacks.txt");
    test_run_ok("grep -q 'run_forever.*busy_task.*spin' stacks.txt");
}
END_TEST

static long samples_matching(const char *pattern)
{
    return strtol(test_run_ok("awk '/%s/ { n += $NF } END { print n + 0 }' stacks.txt", pattern),
                  NULL, 10);
}

START_TEST(stacks_that_change_while_they_are_read_stay_true)
{
    sample(_i, "rapid_calls");
    test_run_ok("blockpipe export samples.nettrace --format folded -o stacks.txt");
    long all = samples_matching("rapid_calls");
    ck_assert_int_gt(all, 20);
    ck_assert_int_gt(samples_matching("left|right"), all / 20);
    ck_assert_int_le(samples_matching("left[^_].*right_leaf|right[^_].*left_leaf"), 2 + all / 20);
}
END_TEST

START_TEST(stacks_that_find_no_room_are_counted_as_lost)
{
    use_python(NEWEST_PYTHON);
    test_run_ok("python $PROGRAMS/sampled.py crowd");
    cJSON *report = test_json(test_run_ok("blockpipe report samples.nettrace --json"));
    ck_assert_uint_gt(json_number(report, "lost_events"), 0);
}
END_TEST

START_TEST(the_slowest_frame_is_reported_with_what_it_ran)
{
    ck_assert_uint_eq(json_number(sample(_i, "frames"), "frame_count"), 6);
    const char *slowest = test_run_ok("blockpipe report samples.nettrace --slowest 1");
    assert_contains(slowest, "request 4");
    assert_contains(slowest, "spin");
    assert_lacks(slowest, "request 3");
}
END_TEST

Suite *test_suite(void)
{
    require_pythons();
    Suite *suite = suite_create("python.samples");
    TCase *tests = test_case(suite, "samples");
    add_python_test(tests, every_thread_is_sampled_and_waiting_is_marked);
    tcase_add_test(tests, sampling_works_where_process_vm_readv_is_forbidden);
    add_python_test(tests, c_code_that_holds_the_gil_is_charged_to_its_caller);
    add_python_test(tests, a_task_is_shown_under_its_event_loop);
    add_python_test(tests, stacks_that_change_while_they_are_read_stay_true);
    add_python_test(tests, the_slowest_frame_is_reported_with_what_it_ran);
    tcase_add_test(test_case(suite, "losses"), stacks_that_find_no_room_are_counted_as_lost);
    return suite;
}
