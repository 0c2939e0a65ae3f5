/* Where samples put the time. Shares are loose, since the machine may be busy. */
#include <stdlib.h>

#include "tests/python/pythons.h"

static cJSON *sample(int python, const char *arguments)
{
    use_python(python);
    test_run_ok("python $PROGRAMS/sampled.py %s", arguments);
    return complete_report("samples.nettrace");
}

static void assert_threads_are_told_apart(const cJSON *report)
{
    uint64_t sleeping_ns = figure_of(report, "sleeps", "total_ns");
    uint64_t computing_ns = figure_of(report, "computes", "total_ns");
    ck_assert_uint_gt(sleeping_ns, 200000000);
    ck_assert_uint_gt(computing_ns, 200000000);
    ck_assert_uint_gt(figure_of(report, "sleeps", "total_waiting_ns"), sleeping_ns * 9 / 10);
    ck_assert_uint_lt(figure_of(report, "computes", "total_waiting_ns"), computing_ns / 4);
    ck_assert_uint_gt(figure_of(report, "Thread.join", "total_waiting_ns"), 200000000);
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

START_TEST(sampling_works_where_process_vm_writev_would_end_the_process)
{
    assert_threads_are_told_apart(sample(_i, "threads sandboxed"));
    test_run_ok("rm samples.nettrace");
    assert_threads_are_told_apart(sample(_i, "threads sandboxed hidden"));
}
END_TEST

START_TEST(c_code_that_holds_the_gil_is_charged_to_its_caller)
{
    cJSON *report = sample(_i, "holding_the_gil");
    uint64_t operator_ns = figure_of(report, "long_operator", "self_ns");
    ck_assert_uint_gt(figure_of(report, "long_operator", "self_samples"), 5);
    ck_assert_uint_gt(figure_of(report, "long_call", "total_ns"), 150000000);
    ck_assert_uint_lt(figure_of(report, "innocent", "total_ns"), operator_ns / 4);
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

START_TEST(stacks_of_generators_keep_their_root_and_none_is_lost)
{
    cJSON *report = sample(_i, "flickering");
    test_run_ok("blockpipe export samples.nettrace --format folded -o stacks.txt");
    long all = samples_matching("flickering");
    ck_assert_int_gt(samples_matching("nested"), 0);
    ck_assert_int_eq(samples_matching("^sampled.py!<module>"), samples_matching("."));
    ck_assert_uint_le(json_number(report, "lost_events"), (uint64_t)all / 100);
}
END_TEST

START_TEST(threads_keep_their_own_names)
{
    cJSON *threads = json_member(sample(_i, "short_threads"), "threads");
    ck_assert_int_eq(cJSON_GetArraySize(threads), 5);
    test_run_ok("blockpipe merge samples.nettrace -o merged.nettrace");
    ck_assert_int_eq(cJSON_GetArraySize(json_member(test_report("merged.nettrace"), "threads")), 5);
    for (int number = 0; number < 4; number++)
        assert_contains(test_keep(cJSON_Print(threads)), test_format("wörker %d", number));
    threads = json_member(sample(_i, "renamed_thread"), "threads");
    assert_contains(test_keep(cJSON_Print(threads)), "second name");
}
END_TEST

START_TEST(native_code_that_computes_is_running_and_only_a_blocked_thread_waits)
{
    cJSON *report = sample(_i, "running_or_blocked");
    ck_assert_uint_lt(figure_of(report, "derives_key", "total_waiting_ns"),
                      figure_of(report, "derives_key", "total_ns") / 5);
    ck_assert_uint_gt(figure_of(report, "naps", "total_waiting_ns"), 250000000);
    ck_assert_uint_gt(figure_of(report, "long_call", "total_waiting_ns"), 150000000);
}
END_TEST

START_TEST(the_cpu_clock_gives_the_time_that_the_kernel_counted)
{
    use_python(_i);
    uint64_t used_ns =
        strtoull(test_run_ok("BLOCKPIPE_CLOCK=cpu python $PROGRAMS/sampled.py running_or_blocked"),
                 NULL, 10);
    cJSON *report = complete_report("samples.nettrace");
    assert_near(figure_of(report, "derives_key", "total_ns"), used_ns, 0.1);
    ck_assert_uint_lt(figure_of(report, "naps", "total_ns"), 20000000);
}
END_TEST

START_TEST(the_c_function_that_python_is_in_is_named)
{
    sample(_i, "native_calls");
    const char *stacks = test_run_ok("blockpipe export samples.nettrace --format folded");
    assert_contains(stacks, "native_calls;[C]!re.Pattern.");
    assert_contains(stacks, "native_calls;[C]!time.sleep ");
    assert_contains(stacks, "native_calls;[C]!set ");
    assert_contains(stacks, "native_calls;[C]!functools.partial.__call__ ");
}
END_TEST

/* Specialising, another tool's events and the JIT all change the bytecode that the sampler reads.
 */
START_TEST(code_is_the_same_function_however_the_interpreter_has_changed_it)
{
    use_python(_i);
    test_run_ok("python $PROGRAMS/changed_code.py fresh");
    const char *hash =
        json_text(report_function(complete_report("code.nettrace"), "work"), "code_hash");
    static const char *const ways[] = {"hot", "traced"};
    for (size_t way = 0; way < BP_COUNT_OF(ways); way++) {
        test_run_ok("PYTHON_JIT=1 python $PROGRAMS/changed_code.py %s", ways[way]);
        const cJSON *work = report_function(complete_report("code.nettrace"), "work");
        ck_assert_str_eq(json_text(work, "code_hash"), hash);
    }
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
    tcase_add_test(tests, sampling_works_where_process_vm_writev_would_end_the_process);
    add_python_test(tests, c_code_that_holds_the_gil_is_charged_to_its_caller);
    add_python_test(tests, a_task_is_shown_under_its_event_loop);
    add_python_test(tests, stacks_that_change_while_they_are_read_stay_true);
    add_python_test(tests, the_slowest_frame_is_reported_with_what_it_ran);
    add_python_test(tests, stacks_of_generators_keep_their_root_and_none_is_lost);
    TCase *threads = test_case(suite, "threads");
    add_test_of_every_release(threads, threads_keep_their_own_names);
    add_test_of_every_release(threads, the_c_function_that_python_is_in_is_named);
    add_test_of_every_release(test_case(suite, "code"),
                              code_is_the_same_function_however_the_interpreter_has_changed_it);
    tcase_add_test(threads, native_code_that_computes_is_running_and_only_a_blocked_thread_waits);
    tcase_add_test(threads, the_cpu_clock_gives_the_time_that_the_kernel_counted);
    return suite;
}
