/* The time for which asyncio's tasks are suspended, against the program's own clock. */
#include "tests/python/pythons.h"

#define TRACE "awaits.nettrace"

static cJSON *run(int python, const char *program)
{
    use_python(python);
    return test_json(test_run_ok("python $PROGRAMS/awaiting.py %s", program));
}

static void assert_awaited_as_timed(const cJSON *report, const cJSON *clock)
{
    ck_assert_int_gt(cJSON_GetArraySize(clock), 0);
    for (const cJSON *timed = clock->child; timed; timed = timed->next)
        assert_near(figure_of(report, timed->string, "total_await_ns"),
                    (uint64_t)timed->valuedouble, 0.1);
}

START_TEST(a_task_is_followed_through_coroutines_generators_and_awaitables)
{
    cJSON *clock = run(_i, "chains");
    cJSON *report = complete_report(TRACE);
    assert_awaited_as_timed(report, clock);
    ck_assert_uint_lt(figure_of(report, "query", "total_ns"), 50000000);
    const char *text = test_run_ok("blockpipe report " TRACE " --measure await");
    assert_contains(text, "the querier");
    assert_contains(text, "the reader");
}
END_TEST

START_TEST(a_running_task_has_its_name)
{
    run(_i, "named_computation");
    assert_contains(test_run_ok("blockpipe export " TRACE " --format speedscope"), "the cruncher");
}
END_TEST

START_TEST(each_loop_has_its_own_tasks)
{
    cJSON *clock = run(_i, "two_loops");
    assert_awaited_as_timed(complete_report(TRACE), clock);
    cJSON *other = test_json(
        test_run_ok("blockpipe report " TRACE " --thread 'other loop' --measure await --json"));
    ck_assert_uint_gt(figure_of(other, "rows", "total_await_ns"), 0);
    ck_assert_uint_eq(figure_of(other, "query", "total_await_ns"), 0);
}
END_TEST

START_TEST(a_frame_follows_its_task_among_interleaved_requests)
{
    run(_i, "interleaved");
    ck_assert_uint_eq(json_number(complete_report(TRACE), "frame_count"), 11);
    const char *slowest = test_run_ok("blockpipe report " TRACE " --slowest 1");
    assert_contains(slowest, "GET /slow");
    assert_contains(slowest, "slow_backend");
    assert_lacks(slowest, "heavy_page");
}
END_TEST

START_TEST(ten_thousand_tasks_and_a_thousand_threads_lose_no_sample)
{
    run(_i, "crowd");
    cJSON *report = complete_report(TRACE);
    uint64_t watched_ns = json_number(json_member(report, "threads")->child, "running_ns") +
                          json_number(json_member(report, "threads")->child, "waiting_ns");
    ck_assert_uint_eq(json_number(report, "lost_events"), 0);
    ck_assert_uint_gt(watched_ns, 1400000000);
    assert_near(figure_of(report, "blocked", "total_waiting_ns"), 1000 * watched_ns, 0.05);
    assert_near(figure_of(report, "parked", "total_await_ns"), 10000 * watched_ns, 0.1);
}
END_TEST

Suite *test_suite(void)
{
    require_pythons();
    Suite *suite = suite_create("python.awaits");
    TCase *tasks = test_case(suite, "tasks");
    add_test_of_every_release(tasks,
                              a_task_is_followed_through_coroutines_generators_and_awaitables);
    tcase_add_loop_test(tasks, a_running_task_has_its_name, 0, INSTALLED_COUNT);
    add_python_test(tasks, each_loop_has_its_own_tasks);
    add_python_test(test_case(suite, "frames"),
                    a_frame_follows_its_task_among_interleaved_requests);
    add_python_test(test_case(suite, "crowd"),
                    ten_thousand_tasks_and_a_thousand_threads_lose_no_sample);
    return suite;
}
