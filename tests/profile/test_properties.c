/* What holds for any trace, tried on seeded random ones. */
#include <stdlib.h>

#include "server/profile/trace_file.h"
#include "tests/profile/drafts.h"

enum { FUNCTIONS = 6, THREADS = 4, MOST_DEPTH = 5, SEEDS = 8 };

typedef struct {
    uint64_t ms;
    bool sampled;
    bool waiting;
    uint32_t leaf;
    unsigned members; /* a bit for each function on its latest stack */
} thread_truth;

/* What was written, kept apart from any code of the reader. */
typedef struct {
    uint64_t seed;
    bp_writer draft;
    thread_truth threads[THREADS];
    profile_sum self[FUNCTIONS];
    profile_sum total[FUNCTIONS];
    uint64_t calls[FUNCTIONS];
    uint64_t lost;
} random_trace;

static uint64_t below(random_trace *trace, uint64_t limit)
{
    return test_random(&trace->seed) % limit;
}

static void credit(random_trace *trace, const thread_truth *thread, uint64_t samples, uint64_t ns)
{
    profile_stack share = {.waiting = thread->waiting, .samples = samples, .ns = ns};
    profile_sum_add(&trace->self[thread->leaf], &share);
    for (uint32_t function = 0; function < FUNCTIONS; function++)
        if (thread->members >> function & 1)
            profile_sum_add(&trace->total[function], &share);
}

static void put_sample(random_trace *trace)
{
    uint64_t id = below(trace, THREADS);
    thread_truth *thread = &trace->threads[id];
    uint64_t step_ms = below(trace, 4);
    if (thread->sampled)
        credit(trace, thread, 0, step_ms * MS);
    *thread =
        (thread_truth){.ms = thread->ms + step_ms, .sampled = true, .waiting = below(trace, 2)};
    uint64_t addresses[MOST_DEPTH];
    size_t depth = 1 + below(trace, MOST_DEPTH);
    for (size_t index = depth; index-- > 0;) {
        thread->leaf = (uint32_t)below(trace, FUNCTIONS);
        thread->members |= 1U << thread->leaf;
        addresses[index] = (thread->leaf + 1) * 0x1000 + below(trace, 2);
    }
    credit(trace, thread, 1, 0);
    draft_sample(&trace->draft, id + 1, thread->ms, thread->waiting, addresses, depth);
}

static void put_something(random_trace *trace, uint64_t rarity)
{
    uint64_t choice = below(trace, rarity);
    if (choice == 0) {
        bp_writer_sequence_point(&trace->draft);
    } else if (choice == 1) {
        bp_writer_flush(&trace->draft);
    } else if (choice == 2) {
        trace->lost += 3;
        bp_writer_lose(&trace->draft, BP_WRITER_OWN_THREAD, 3);
    } else if (choice == 3) {
        uint64_t function = below(trace, FUNCTIONS);
        uint64_t calls = below(trace, UINT64_C(1) << (1 + below(trace, 50)));
        trace->calls[function] += calls;
        draft_counts(&trace->draft, 0, function + 1, LIST(uint64_t, calls, calls));
    } else {
        put_sample(trace);
    }
}

static bp_cursor write_random(random_trace *trace, int seed, size_t steps, uint64_t rarity)
{
    *trace = (random_trace){.seed = (uint64_t)seed + 1};
    draft_begin(&trace->draft);
    draft_session(&trace->draft, BP__COUNTS__COUNTS_BLOCKS);
    draft_module(&trace->draft, 1, "random.lua", 0);
    for (uint32_t index = 0; index < FUNCTIONS; index++) {
        Bp__Function function = draft_function(index + 1, test_format("f%u", index), index + 1);
        draft_describe(&trace->draft, &function);
    }
    draft_method(&trace->draft, 0, METHOD_LOAD, "Other", 0x100);
    draft_frame(&trace->draft, 1, "frame", 0, 9);
    for (size_t step = 0; step < steps; step++)
        put_something(trace, rarity);
    return draft_bytes(&trace->draft);
}

/* The last seed's trace has more samples between sequence points than the store holds back. */
START_TEST(what_is_written_is_read)
{
    random_trace trace;
    bp_cursor bytes = _i < SEEDS - 1 ? write_random(&trace, _i, 2000, 20)
                                     : write_random(&trace, _i, 150000, 100000);
    profile *built = profile_of(bytes.next, bytes.left, NULL);
    ck_assert(built->complete);
    ck_assert_uint_eq(built->lost_events, trace.lost);
    for (uint32_t index = 0; index < FUNCTIONS; index++) {
        const profile_function *function = function_named(built, test_format("f%u", index));
        ck_assert_uint_eq(function->calls, trace.calls[index]);
        ck_assert_mem_eq(&function->self, &trace.self[index], sizeof(profile_sum));
        ck_assert_mem_eq(&function->total, &trace.total[index], sizeof(profile_sum));
    }
    profile_destroy(built);
}
END_TEST

START_TEST(any_split_gives_the_same_profile)
{
    random_trace trace;
    bp_cursor bytes = write_random(&trace, _i, 500, 20);
    profile *whole = profile_of(bytes.next, bytes.left, NULL);
    profile_store *store = profile_store_create(false);
    int status = 0;
    while (bytes.left > 0) {
        size_t size = 1 + below(&trace, UINT64_C(1) << (2 * _i));
        size = size < bytes.left ? size : bytes.left;
        void *piece =
            bp_copy(NULL, bp_cursor_take(&bytes, size), size); /* for sanitizers to guard */
        status |= profile_store_feed(store, piece, size, NULL);
        free(piece);
    }
    ck_assert_int_eq(status, 0);
    profile *split = profile_store_query(store, NULL);
    ck_assert(strcmp(profile_as_text(split), profile_as_text(whole)) == 0);
    profile_destroy(split);
    profile_destroy(whole);
    profile_store_destroy(store);
}
END_TEST

START_TEST(every_prefix_is_a_profile_once_the_header_is_whole)
{
    enum { HEADER_BYTES = 102 };
    random_trace trace;
    bp_cursor bytes = write_random(&trace, _i, 60, 12);
    uint64_t samples = 0;
    for (size_t size = 0; size <= bytes.left; size++) {
        profile_store *store = profile_store_create(false);
        bool good = profile_store_feed(store, bytes.next, size, NULL) == 0 &&
                    profile_store_progress(store).started == (size >= HEADER_BYTES);
        profile *built = profile_store_query(store, NULL);
        good = good && built->complete == (size == bytes.left) && built->time.samples >= samples &&
               built->unresolved_samples == 0 && built->complete == !built->cut_reason;
        ck_assert_msg(good, "the first %zu bytes", size);
        samples = built->time.samples;
        profile_destroy(built);
        profile_store_destroy(store);
    }
    ck_assert_uint_gt(samples, 20);
}
END_TEST

START_TEST(changed_bytes_give_a_sound_profile_and_name_an_offset)
{
    random_trace trace;
    bp_cursor bytes = write_random(&trace, _i, 60, 12);
    size_t refused = 0;
    for (size_t round = 0; round < 500; round++) {
        uint8_t *changed = bp_copy(NULL, bytes.next, bytes.left);
        for (uint64_t count = 1 + below(&trace, 3); count > 0; count--)
            changed[50 + below(&trace, bytes.left - 50)] ^= (uint8_t)(1 + below(&trace, 255));
        profile_store *store = profile_store_create(false);
        bp_error error;
        if (profile_store_feed(store, changed, bytes.left, &error) < 0 && ++refused)
            assert_contains(error.message, "at byte offset");
        profile *built = profile_store_query(store, NULL);
        assert_profile_is_sound(built);
        profile_destroy(built);
        profile_store_destroy(store);
        free(changed);
    }
    ck_assert_uint_gt(refused, 50);
}
END_TEST

typedef struct {
    profile *source;
    uint64_t next_ns[THREADS];
    bool ordered;
} replay_check;

static void take_back(void *user, const trace_sample *sample)
{
    replay_check *check = user;
    profile_stack *stack = &check->source->stacks.items[sample->stack];
    stack->samples--;
    stack->ns -= sample->weight_ns;
    check->ordered &= sample->time_ns >= check->next_ns[stack->thread];
    check->next_ns[stack->thread] = sample->time_ns + sample->weight_ns;
}

START_TEST(a_replay_adds_up_to_the_profile)
{
    static const profile_selection selections[] = {
        {0}, {.thread = "2"}, {.function = "f1"}, {.from_ns = 100 * MS, .until_ns = 300 * MS}};
    random_trace trace;
    bp_cursor bytes = write_random(&trace, _i, 2000, 20);
    test_write_bytes("trace", bytes.next, bytes.left / 2);
    trace_file *file = NULL;
    ck_assert_int_eq(trace_file_open("trace", &(trace_file_options){selections[_i], .replay = true},
                                     &file, NULL),
                     0);
    test_write_bytes("trace", bytes.next, bytes.left); /* the recording goes on */
    replay_check check = {trace_file_profile(file), .ordered = true};
    ck_assert_uint_gt(check.source->time.samples, 100);
    ck_assert_int_eq(trace_file_replay(file, take_back, &check, NULL), 0);
    ck_assert(check.ordered);
    for (size_t index = 0; index < check.source->stacks.count; index++)
        ck_assert(!check.source->stacks.items[index].samples &&
                  !check.source->stacks.items[index].ns);
    trace_file_close(file);
}
END_TEST

static void keep_first(void *user, const trace_sample *sample)
{
    if (sample->time_ns == 0)
        *(trace_sample *)user = *sample;
}

START_TEST(a_replay_keeps_long_weights_and_coroutines_and_can_be_repeated)
{
    bp_writer draft;
    draft_begin(&draft);
    bp_write_sample(&draft, &(bp_writer_sample){1, draft_ticks(0), .coroutine = UINT64_MAX});
    draft_sample(&draft, 1, 60000, false, NULL, 0);
    draft_save(&draft, "trace");
    trace_file *file = NULL;
    ck_assert_int_eq(trace_file_open("trace", &(trace_file_options){.replay = true}, &file, NULL),
                     0);
    for (size_t round = 0; round < 2; round++) {
        trace_sample first = {0};
        ck_assert_int_eq(trace_file_replay(file, keep_first, &first, NULL), 0);
        ck_assert_uint_eq(first.coroutine, UINT64_MAX);
        ck_assert_uint_eq(first.weight_ns, 60000 * MS);
    }
    trace_file_close(file);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("properties");
    TCase *tests = test_case(suite, "properties");
    tcase_add_loop_test(tests, what_is_written_is_read, 0, SEEDS);
    tcase_add_loop_test(tests, any_split_gives_the_same_profile, 0, SEEDS);
    tcase_add_loop_test(tests, every_prefix_is_a_profile_once_the_header_is_whole, 0, 2);
    tcase_add_loop_test(tests, changed_bytes_give_a_sound_profile_and_name_an_offset, 0, SEEDS);
    tcase_add_loop_test(tests, a_replay_adds_up_to_the_profile, 0, 4);
    tcase_add_test(tests, a_replay_keeps_long_weights_and_coroutines_and_can_be_repeated);
    return suite;
}
