/* Pushing, against a mock of Pyroscope. */
#include <stdlib.h>
#include <time.h>

#include "server/push/push.h"
#include "server/support/units.h"
#include "tests/web/client.h"
#include "tests/web/pyroscope_mock.h"

#define PATIENCE_NS (60 * NS_PER_SECOND)

/* One function, with as many stacks as asked for, each of `samples` samples. */
static profile *make_profile(uint32_t stack_count, uint64_t samples)
{
    profile *made = profile_create();
    made->command = bp_copy_string(NULL, "/bin/lua -W jobs/my{app}.lua in.txt");
    made->start_unix_ns = (uint64_t)time(NULL) * NS_PER_SECOND;
    made->duration_ns = made->interval_ns = NS_PER_MS;
    made->sampled = made->measures[MEASURE_TIME].recorded = true;
    *bp_array_push(&made->modules) =
        (profile_module){.path = bp_copy_string(NULL, "/a.lua"), .name = bp_copy_string(NULL, "a")};
    bp_array_push(&made->functions)->name = bp_copy_string(NULL, "main");
    bp_array_push(&made->threads)->name = bp_copy_string(NULL, "main");
    uint32_t *frames = made->stack_storage = bp_allocate(NULL, stack_count * sizeof *frames);
    for (uint32_t index = 0; index < stack_count; index++) {
        frames[index] = index;
        *bp_array_push(&made->locations) = (profile_location){0, index, index + 1};
        *bp_array_push(&made->measures[MEASURE_TIME].stacks) = (profile_stack){
            .locations = &frames[index], .depth = 1, .samples = samples, .ns = samples * NS_PER_MS};
    }
    return made;
}

static void push_samples(pusher *sender, uint32_t stack_count, uint64_t samples)
{
    profile *interval = make_profile(stack_count, samples);
    push_profile(sender, interval);
    profile_destroy(interval);
}

static pusher *start_pusher(const pyroscope_mock *mock)
{
    pusher *sender;
    ck_assert_int_eq(push_create(&(push_options){.url = mock->url}, &sender, NULL), 0);
    return sender;
}

START_TEST(passing_trouble_is_retried_in_order)
{
    const int statuses[] = {408, 429, 503};
    pyroscope_mock *mock = mock_start();
    pusher *sender = start_pusher(mock);
    bp_error problem;
    mock->forced_status = statuses[_i];
    push_samples(sender, 1, 1);
    push_samples(sender, 1, 2);
    wait_until(push_take_problem(sender, &problem));
    mock->forced_status = 0;
    assert_contains(problem.message, test_format("Pyroscope answered %d: ", statuses[_i]));
    assert_contains(problem.message, "it says");
    push_totals totals = push_finish(sender, PATIENCE_NS);
    mock_stop(mock);
    ck_assert(totals.delivered == 2 && totals.refused == 0 && totals.dropped == 0);
    ck_assert(mock->stored[0].facts.total == 1 && mock->stored[1].facts.total == 2);
    assert_contains(mock->stored[0].series, "my_app_.lua{hostname=");
}
END_TEST

START_TEST(a_refusal_is_not_retried)
{
    pyroscope_mock *mock = mock_start();
    pusher *sender = start_pusher(mock);
    mock->forced_status = 422;
    push_samples(sender, 1, 1);
    push_totals totals = push_finish(sender, PATIENCE_NS);
    mock_stop(mock);
    ck_assert(totals.refused == 1 && totals.delivered == 0 && mock->requests == 1);
}
END_TEST

START_TEST(an_outage_costs_the_oldest_profiles_only)
{
    enum { PUSHED = 3 * PUSH_QUEUE_MAX_UPLOADS };
    pyroscope_mock *mock = mock_start();
    pusher *sender = start_pusher(mock);
    mock->forced_status = 503;
    for (uint64_t number = 1; number <= PUSHED; number++)
        push_samples(sender, 1, number);
    mock->forced_status = 0;
    push_totals totals = push_finish(sender, PATIENCE_NS);
    mock_stop(mock);
    ck_assert_uint_eq(totals.delivered + totals.dropped, PUSHED);
    ck_assert_uint_ge(totals.delivered, PUSH_QUEUE_MAX_UPLOADS);
    ck_assert_uint_le(totals.delivered, PUSH_QUEUE_MAX_UPLOADS + 1);
    size_t newest = 0;
    for (size_t index = 0; index < mock->count; index++)
        newest += mock->stored[index].facts.total > PUSHED - PUSH_QUEUE_MAX_UPLOADS;
    ck_assert_uint_eq(newest, PUSH_QUEUE_MAX_UPLOADS);
}
END_TEST

START_TEST(a_large_profile_is_split_to_fit)
{
    pyroscope_mock *mock = mock_start();
    pusher *sender = start_pusher(mock);
    profile *interval = make_profile(40000, 3);
    interval->counts = interval->functions.items[0].counts = PROFILE_COUNTS_BLOCKS;
    for (uint32_t index = 0; index < 20000; index++)
        *bp_array_push(&interval->functions.items[0].blocks) =
            (profile_block){.offset = index, .line = index + 1, .count = 2};
    push_profile(sender, interval);
    profile_destroy(interval);
    push_finish(sender, PATIENCE_NS);
    mock_stop(mock);
    ck_assert_uint_eq(mock_total(mock, "wall"), 120000);
    ck_assert_uint_eq(mock_total(mock, "executions"), 40000);
    ck_assert_uint_ne(mock->stored[0].facts.time_ns, mock->stored[1].facts.time_ns);
}
END_TEST

START_TEST(long_names_are_split_to_fit_the_burst)
{
    enum { FUNCTIONS = 3000 };
    pyroscope_mock *mock = mock_start();
    pusher *sender = start_pusher(mock);
    profile *interval = make_profile(FUNCTIONS, 3);
    interval->counts = PROFILE_COUNTS_CALLS;
    for (uint32_t index = 0; index < FUNCTIONS; index++) {
        interval->locations.items[index].function = index + 1;
        *bp_array_push(&interval->functions) =
            (profile_function){.name = bp_copy_string(NULL, test_format("%01000u", index)),
                               .counts = PROFILE_COUNTS_CALLS,
                               .calls = 2};
    }
    push_profile(sender, interval);
    profile_destroy(interval);
    push_totals totals = push_finish(sender, PATIENCE_NS);
    mock_stop(mock);
    ck_assert(totals.refused == 0 && totals.dropped == 0);
    ck_assert_uint_eq(mock_total(mock, "wall"), 3 * FUNCTIONS);
    ck_assert_uint_eq(mock_total(mock, "executions"), 2 * FUNCTIONS);
}
END_TEST

START_TEST(deep_stacks_and_many_threads_stay_within_the_limits)
{
    enum { THREADS = 6000 };
    pyroscope_mock *mock = mock_start();
    pusher *sender = start_pusher(mock);
    profile *interval = make_profile(THREADS, 1);
    profile_stack *stacks = interval->measures[MEASURE_TIME].stacks.items;
    stacks[0].depth = 2500;
    for (uint32_t index = 1; index < THREADS; index++) {
        bp_array_push(&interval->threads)->name =
            bp_copy_string(NULL, test_format("Thread-%u", index));
        stacks[index].thread = index;
    }
    push_profile(sender, interval);
    profile_destroy(interval);
    push_finish(sender, PATIENCE_NS);
    mock_stop(mock);
    ck_assert_uint_eq(mock_total(mock, "wall"), THREADS);
    ck_assert_uint_eq(mock->stored[0].facts.deepest_stack, 1000);
    ck_assert_uint_eq(mock->stored[0].facts.label_sets, 1);
}
END_TEST

START_TEST(an_outage_of_the_storage_loses_nothing)
{
    pyroscope_mock *mock = mock_start();
    pusher *sender = start_pusher(mock);
    mock->storage_is_away = true;
    push_samples(sender, 1, 1);
    push_samples(sender, 1, 2);
    wait_until(mock->requests >= 4);
    mock->storage_is_away = false;
    push_totals totals = push_finish(sender, PATIENCE_NS);
    mock_stop(mock);
    ck_assert(totals.delivered == 2 && mock_total(mock, "wall") == 3);
}
END_TEST

START_TEST(a_profile_that_never_passes_blocks_no_other)
{
    pyroscope_mock *mock = mock_start();
    pusher *sender = start_pusher(mock);
    mock->burst_bytes = 2000;
    push_samples(sender, 1000, 1);
    size_t small = 0;
    for (; small < 5; small++) {
        size_t requests = mock->requests;
        wait_until(mock->requests >= requests + 2); /* so it has failed since the last small one */
        push_samples(sender, 1, 1);
        wait_until(mock->count == small + 1);
    }
    push_totals totals = push_finish(sender, PATIENCE_NS);
    mock_stop(mock);
    ck_assert(totals.delivered == small && totals.refused == 1 && totals.dropped == 0);
}
END_TEST

START_TEST(every_measure_is_pushed)
{
    pyroscope_mock *mock = mock_start();
    pusher *sender = start_pusher(mock);
    profile *interval = make_profile(1, 1);
    for (measure_id measure = MEASURE_TIME + 1; measure < MEASURE_COUNT; measure++) {
        interval->measures[measure].recorded = true;
        *bp_array_push(&interval->measures[measure].stacks) = (profile_stack){
            .locations = interval->stack_storage, .depth = 1, .samples = 1, .value = 100 + measure};
    }
    push_profile(sender, interval);
    profile_destroy(interval);
    push_finish(sender, PATIENCE_NS);
    mock_stop(mock);
    ck_assert_uint_eq(mock->count, MEASURE_COUNT);
    ck_assert_uint_eq(mock_total(mock, "alloc_space"), 100 + MEASURE_ALLOC_BYTES);
    ck_assert_uint_eq(mock_total(mock, "inuse_space"), 100 + MEASURE_LIVE_BYTES);
}
END_TEST

static uint64_t block_total(const cJSON *report)
{
    cJSON *functions = json_member(report, "functions"), *function, *block;
    uint64_t total = 0;
    cJSON_ArrayForEach (function, functions) {
        cJSON *blocks = json_member(function, "blocks");
        cJSON_ArrayForEach (block, blocks)
            total += json_number(block, "count");
    }
    return total;
}

START_TEST(the_pushed_intervals_add_up_to_the_trace)
{
    pyroscope_mock *mock = mock_start();
    test_process *worker = worker_start("");
    test_process *collect = test_start(
        "env BLOCKPIPE_PUSH_LOGIN=user:secret blockpipe collect -p %d --push %s/ -o all.nettrace "
        "--push-interval 100ms --service shop --label 'zone=eu west' --tenant team-a",
        worker->pid, mock->url);
    test_wait_for_err(collect, "Recording");
    while (mock->count < 6)
        worker_do(worker, "spin 0.05");
    test_close_input(worker);
    test_result result = test_finish(collect);
    mock_stop(mock);
    ck_assert_int_eq(result.status, 0);
    assert_contains(result.err, test_format("Pushed %zu profiles", (size_t)mock->count));

    cJSON *report = test_report("all.nettrace");
    ck_assert_uint_eq(mock_total(mock, "wall"), json_number(report, "sample_count"));
    ck_assert_uint_eq(mock_total(mock, "executions"), block_total(report));
    assert_contains(mock->stored[0].series, "shop{zone=eu west,hostname=");
    assert_contains(mock->stored[0].series, ",runtime=Lua_5.4");
    assert_contains(mock->stored[0].head, "X-Scope-OrgID: team-a\r\n");
    assert_contains(mock->stored[0].head, "Authorization: Basic dXNlcjpzZWNyZXQ=\r\n");
}
END_TEST

START_TEST(mistakes_and_a_total_refusal_are_reported)
{
    pyroscope_mock *mock = mock_start();
    const char *collect = "blockpipe collect %s -- blockpipe-lua -e 'for _ = 1, 1e6 do end'";
    const char *const mistakes[][2] = {{"--label a-b=c", "KEY=VALUE"},
                                       {"--label a=b,c", "none of"},
                                       {"--label a=b --label a=c", "twice"},
                                       {"--service 'a b'", "service"}};
    for (size_t index = 0; index < BP_COUNT_OF(mistakes); index++)
        assert_one_line_error(
            test_run(collect, test_format("--push %s %s", mock->url, mistakes[index][0])), 2,
            mistakes[index][1]);
    assert_one_line_error(test_run(collect, "--push pyroscope"), 2, "base URL");
    assert_one_line_error(test_run(collect, "--label a=b"), 2, "need --push");

    mock->forced_status = 401;
    test_result result = test_run(collect, test_format("--push %s", mock->url));
    mock_stop(mock);
    ck_assert_int_eq(result.status, 1);
    assert_contains(result.err, "no profile was delivered: Pyroscope answered 401");
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("blockpipe-lua");
    Suite *suite = suite_create("push");
    TCase *queue = test_case(suite, "queue");
    tcase_add_loop_test(queue, passing_trouble_is_retried_in_order, 0, 3);
    tcase_add_test(queue, a_refusal_is_not_retried);
    tcase_add_test(queue, an_outage_costs_the_oldest_profiles_only);
    tcase_add_test(queue, a_large_profile_is_split_to_fit);
    tcase_add_test(queue, long_names_are_split_to_fit_the_burst);
    tcase_add_test(queue, deep_stacks_and_many_threads_stay_within_the_limits);
    tcase_add_test(queue, an_outage_of_the_storage_loses_nothing);
    tcase_add_test(queue, a_profile_that_never_passes_blocks_no_other);
    tcase_add_test(queue, every_measure_is_pushed);
    TCase *command = test_case(suite, "command");
    tcase_add_test(command, the_pushed_intervals_add_up_to_the_trace);
    tcase_add_test(command, mistakes_and_a_total_refusal_are_reported);
    return suite;
}
