/* Tests that loop run under both drivers: `_i` is the driver. */
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "tests/provider/tool.h"

START_TEST(probes_follow_the_sessions)
{
    rig_open(_i);
    bp_function *parse = rig_function("parse", 2);
    bp_function *print = rig_function("print", 2);
    ck_assert(!rig.probes.samples && !rig.probes.counts);
    ck_assert(rig.probes.sample_points == (_i == BP_DRIVER_HOST));

    tool *calls = tool_collect("counts=calls;interval=5000000");
    ck_assert_int_eq(rig.probes.counts, BP_COUNTS_CALLS);
    ck_assert_uint_eq(rig.probes.interval_ns, 5 * MS);
    tool *blocks = tool_collect("filter=par*");
    ck_assert_uint_eq(rig.probes.interval_ns, MS);
    ck_assert_int_eq(bp_function_counts(parse), BP_COUNTS_BLOCKS);
    ck_assert_int_eq(bp_function_counts(print), BP_COUNTS_CALLS);

    tool_stop(blocks);
    ck_assert_int_eq(rig.probes.counts, BP_COUNTS_CALLS);
    tool_close(calls); /* as when a collector is killed */
    rig_serve_until(!rig.probes.samples);
    ck_assert_int_eq(rig.probes.counts, BP_COUNTS_NONE);
    ck_assert_int_eq(bp_function_counts(parse), BP_COUNTS_NONE);
    rig_stop();
}
END_TEST

START_TEST(three_overlapping_sessions_each_see_their_own_time)
{
    rig_open(_i);
    bp_function *early = rig_function("early", 3);
    rig_function("never", 4);
    rig_call(early, 3, 1);
    tool *first = tool_collect("");
    rig_call(early, 3, 10);
    tool *second = tool_collect("counts=calls");
    bp_function *late = rig_function("late", 700);
    rig_call(early, 3, 100);
    rig_call(late, 700, 7);
    tool *third = tool_collect("filter=rig.lua!l?te");
    rig_call(early, 3, 1000);
    rig_call(late, 700, 70);
    tool_request_stop(first);
    rig_call(early, 3, UINT64_C(1) << 40);
    tool_request_stop(second);
    rig_call(late, 700, 700);

    const profile *result = tool_stop(third);
    assert_calls(result, "late", 770);
    ck_assert_ptr_null(find_function(result, "early"));
    result = tool_read_to_end(first);
    ck_assert(result->complete);
    assert_calls(result, "early", 1110);
    assert_calls(result, "late", 77);
    assert_calls(result, "never", 0);
    result = tool_read_to_end(second);
    ck_assert_int_eq(function_named(result, "early")->counts, PROFILE_COUNTS_CALLS);
    ck_assert_uint_eq(function_named(result, "early")->calls, 1100 + (UINT64_C(1) << 40));
    rig_stop();
}
END_TEST

START_TEST(counts_arrive_while_the_session_runs)
{
    rig_open(_i);
    bp_function *work = rig_function("work", 2);
    tool *client = tool_collect("");
    rig_call(work, 2, 5);
    const profile_function *seen = NULL;
    wait_until((rig_serve(), seen = find_function(tool_peek(client), "work")) && seen->calls == 5);
    ck_assert(!tool_peek(client)->complete);
    rig_stop();
    assert_calls(tool_read_to_end(client), "work", 5);
}
END_TEST

START_TEST(a_function_is_its_code_and_outlives_an_unload)
{
    rig_open(_i);
    tool *client = tool_collect("");
    bp_function *first = rig_function("f", 2);
    ck_assert_ptr_eq(rig_function("f", 2), first);
    bp_function *edited = rig_function("f", 3);
    ck_assert_ptr_ne(edited, first);
    rig_call(first, 2, 5);
    rig_call(edited, 3, 9);
    bp_function_release(first);
    bp_function_release(first);
    first = rig_function("f", 2);
    rig_call(first, 2, 1);
    bp_vm_destroy(rig.vm);
    rig.vm = NULL;

    const profile *result = tool_stop(client);
    ck_assert_uint_eq(result->functions.count, 2);
    for (size_t index = 0; index < 2; index++) {
        const profile_function *version = &result->functions.items[index];
        ck_assert_uint_eq(version->calls, version->blocks.count == 2 ? 6 : 9);
    }
    rig_stop();
}
END_TEST

START_TEST(early_exits_and_doubts_are_reported)
{
    rig_open(_i);
    bp_function *fails = rig_function("fails", 2);
    bp_function *racy = rig_function("racy", 1);
    bp_function_left_early(fails, 13);
    tool *client = tool_collect("");
    rig_call(fails, 2, 4);
    bp_function_left_early(fails, 13);
    bp_function_left_early(fails, 13);
    bp_function_mark_approximate(racy);
    const profile *result = tool_stop(client);
    const profile_function *function = function_named(result, "fails");
    ck_assert_uint_eq(function->early_exits.count, 1);
    ck_assert_uint_eq(function->early_exits.items[0].offset, 13);
    ck_assert_uint_eq(function->early_exits.items[0].count, 2);
    ck_assert(!function->approximate && function_named(result, "racy")->approximate);
    rig_stop();
}
END_TEST

START_TEST(a_filter_that_names_a_function_may_count_its_file)
{
    rig_open(BP_DRIVER_HOST);
    tool *client = tool_collect("filter=/app/shop.lua!total");
    ck_assert(bp_vm_may_count(rig.vm, "/app/shop.lua"));
    tool_stop(client);
    tool_collect("filter=/app/shop.lua");
    ck_assert(bp_vm_may_count(rig.vm, "/app/shop.lua"));
    ck_assert(!bp_vm_may_count(rig.vm, "/app/other.lua"));
    rig_stop();
}
END_TEST

START_TEST(inlined_code_is_counted_once)
{
    rig_open(BP_DRIVER_HOST);
    bp_function *caller = rig_function("caller", 3);
    bp_function *small = rig_function("small", 2);
    bp_function *getter = rig_function("getter", 1);
    bp_function *copies[4];
    tool *client = tool_collect("");
    ck_assert_int_eq(bp_function_inline(small, caller, 0, 0, &copies[0]), 0);
    ck_assert_int_eq(bp_function_inline(small, caller, 10, BP_INLINE_BY_SITE, &copies[1]), 0);
    ck_assert_int_eq(bp_function_inline(small, caller, 20, BP_INLINE_BY_SITE, &copies[2]), 0);
    ck_assert_int_eq(bp_function_inline(getter, caller, 5, BP_INLINE_SKIP_SINGLE_BLOCK, &copies[3]),
                     0);
    ck_assert(copies[0] == small && copies[1] != small && copies[2] != copies[1] && !copies[3]);
    rig_call(copies[0], 2, 1);
    rig_call(copies[1], 2, 20);
    rig_call(copies[2], 2, 300);
    bp_function_release(caller);
    for (size_t index = 0; index < BP_COUNT_OF(copies); index++)
        bp_function_release(copies[index]);

    const profile *result = tool_stop(client);
    assert_calls(result, "small", 321);
    const profile_function *inlinee = function_named(result, "small");
    ck_assert_uint_eq(inlinee->sites.count, 2);
    for (size_t index = 0; index < 2; index++) {
        const profile_site *site = &inlinee->sites.items[index];
        ck_assert_str_eq(result->functions.items[site->caller].name, "caller");
        ck_assert_uint_eq(site->calls, site->offset == 10 ? 20 : 300);
    }
    ck_assert(function_named(result, "getter")->approximate);
    rig_stop();
}
END_TEST

START_TEST(a_program_far_larger_than_one_slice_is_exact)
{
    enum { FUNCTIONS = 60000 };
    static bp_function *functions[FUNCTIONS];
    rig_open(_i);
    for (size_t index = 0; index < FUNCTIONS; index++) {
        functions[index] = rig_function(test_format("%zu", index), index % 100 == 0 ? 5 : 0);
        rig_call(functions[index], 0, 1000);
    }
    tool *client = tool_collect("");
    for (size_t index = 0; index < FUNCTIONS; index++)
        rig_call(functions[index], 0, index);
    const profile *result = tool_stop(client);
    ck_assert_uint_eq(result->functions.count, FUNCTIONS);
    for (size_t index = 0; index < FUNCTIONS; index++) {
        const profile_function *function = &result->functions.items[index];
        if (function->calls != strtoull(function->name, NULL, 10))
            ck_abort_msg("function %s has a wrong count", function->name);
    }
    rig_stop();
}
END_TEST

static bp_function *derived;
static uint64_t true_calls;
static int boundaries;

static void refresh(void *user, bool boundary)
{
    (void)user;
    boundaries += boundary;
    __atomic_store_n(bp_function_counters(derived), true_calls, __ATOMIC_RELAXED);
}

START_TEST(derived_counters_are_refreshed_at_both_ends)
{
    rig_prepare(_i);
    rig.vm_options.refresh_counters = refresh;
    rig_start();
    derived = rig_function("derived", 0);
    true_calls = 40;
    tool *client = tool_collect("");
    true_calls = 42;
    ck_assert_uint_eq(function_named(tool_stop(client), "derived")->calls, 2);
    ck_assert_int_eq(boundaries, 2);
    rig_stop();
}
END_TEST

START_TEST(derived_counters_that_come_too_late_mark_the_trace_as_cut)
{
    rig_prepare(BP_DRIVER_HOST);
    rig.vm_options.refresh_counters = refresh;
    rig.vm_options.answer_timeout_ms = 1;
    rig_start();
    derived = rig_function("derived", 0);
    tool *client = tool_collect("");
    rig.is_blocked = true;
    true_calls = 2;
    const profile *result = tool_stop(client);
    ck_assert(!result->complete);
    assert_contains(result->cut_reason, "last counts");
    rig_stop();
}
END_TEST

static bp_region *open_region;

static void stop_region_as_a_finalizer_would(void *user, const bp_probes *probes)
{
    (void)user;
    (void)probes;
    ck_assert_int_eq(bp_region_stop(open_region), 0);
    open_region = NULL;
}

START_TEST(a_region_may_be_stopped_from_a_callback)
{
    rig_prepare(_i);
    rig.vm_options.switch_probes = stop_region_as_a_finalizer_would;
    rig_start();
    bp_region_options options = {sizeof options, .path = "region.nettrace"};
    ck_assert_int_eq(bp_region_start(rig.vm, &options, &open_region), 0);
    rig_call(rig_function("work", 2), 2, 3);
    tool_collect("");
    ck_assert_ptr_null(open_region);
    assert_calls(read_trace("region.nettrace"), "work", 3);
    rig_stop();
}
END_TEST

static size_t size_of_file(const char *path)
{
    struct stat facts;
    ck_assert_int_eq(stat(path, &facts), 0);
    return (size_t)facts.st_size;
}

/* Gives the most that the trace grew in one turn of the pump, or `largest_step` if that is more. */
static size_t run_frames(size_t largest_step)
{
    for (int frame = 0; frame < 500; frame++) {
        size_t before = size_of_file("out.nettrace");
        bp_frame_begin(rig.sampler, "frame");
        rig.now_ns += MS;
        bp_sampler_poll(rig.sampler);
        size_t step = size_of_file("out.nettrace") - before;
        largest_step = step > largest_step ? step : largest_step;
    }
    return largest_step;
}

static bool has_calls(const char *path, const char *name)
{
    const profile_function *function = find_function(read_trace(path), name);
    return function && function->calls > 0;
}

/* Bytes stand for the length of a pause. Samples and marks arrive between the pieces. */
START_TEST(a_large_snapshot_is_written_in_slices)
{
    enum { FUNCTIONS = 200, BLOCKS = 1000, TIMES = 1 << 30 };
    rig_prepare(BP_DRIVER_HOST);
    rig.options.output = "out.nettrace";
    rig_start();
    bp_function *last = NULL;
    for (size_t index = 0; index < FUNCTIONS; index++)
        rig_call(last = rig_function(test_format("%zu", index), BLOCKS), BLOCKS, TIMES);
    rig_push(last, 0);
    bp_sampler_poll(rig.sampler);
    size_t largest_step = 0;
    wait_until((largest_step = run_frames(largest_step), has_calls("out.nettrace", "0")));
    rig_stop();
    ck_assert_uint_lt(largest_step, 256 << 10);
    const profile *result = read_trace("out.nettrace");
    for (size_t index = 0; index < FUNCTIONS; index++)
        assert_calls(result, test_format("%zu", index), TIMES);
}
END_TEST

START_TEST(a_host_that_ends_right_after_its_answer_keeps_its_counts)
{
    rig_prepare(BP_DRIVER_HOST);
    rig.vm_options.refresh_counters = refresh;
    rig_start();
    derived = rig_function("derived", 0);
    true_calls = 40;
    rig.is_blocked = true;
    tool *client = tool_connect();
    tool_ask(client, "");
    rig_serve_until(rig.is_interrupted);
    bp_vm_poll(rig.vm);
    *bp_function_counters(derived) = 45;
    rig_stop();
    tool_await_session(client);
    ck_assert_uint_eq(function_named(tool_read_to_end(client), "derived")->calls, 5);
}
END_TEST

START_TEST(a_session_waits_until_probes_are_on)
{
    rig_open(_i);
    rig.is_blocked = true;
    tool *client = tool_connect();
    tool_ask(client, "");
    rig_serve_until(rig.is_interrupted);
    tool *other = tool_connect();
    bp_buffer message = {0};
    bp_ipc_put_empty(&message, BP_IPC_PROCESS_INFO_1);
    tool_send(other, &message);
    tool_reply(other);
    tool_receive(client);
    ck_assert_uint_eq(client->received.size, 0);
    rig.is_blocked = false;
    tool_await_session(client);
    ck_assert_int_eq(rig.probes.counts, BP_COUNTS_BLOCKS);
    rig_stop();
}
END_TEST

START_TEST(a_host_that_cannot_count_blocks_says_so)
{
    rig_prepare(BP_DRIVER_HOST);
    rig.options.default_counts = BP_COUNTS_NONE;
    rig.options.most_counts = BP_COUNTS_CALLS;
    rig.options.counts_hint = "use the other build";
    rig_start();
    const profile *result = tool_stop(tool_collect("counts=blocks"));
    ck_assert_int_eq(result->counts, PROFILE_COUNTS_CALLS);
    ck_assert_str_eq(result->notice, "use the other build");
    result = tool_stop(tool_collect(""));
    ck_assert(result->counts == PROFILE_COUNTS_NONE && !result->notice);
    rig_stop();
}
END_TEST

START_TEST(bad_descriptions_are_refused_and_odd_names_repaired)
{
    rig_open(BP_DRIVER_HOST);
    bp_function *function = NULL;
    bp_block blocks[] = {{4, 0}, {4, 0}};
    bp_function_info info = {sizeof info, "f", .code_size = 9, .blocks = blocks, .block_count = 2};
    ck_assert_int_eq(bp_function_register(rig.module, &info, &function), -EINVAL);
    blocks[1].offset = 9;
    ck_assert_int_eq(bp_function_register(rig.module, &info, &function), -EINVAL);
    blocks[1] = (bp_block){8, BP_BLOCK_LOOP_HEAD + 1};
    ck_assert_int_eq(bp_function_register(rig.module, &info, &function), -EINVAL);
    blocks[1].kind = BP_BLOCK_OTHER;
    info.flags = 2 * BP_FUNCTION_UNCOUNTED;
    ck_assert_int_eq(bp_function_register(rig.module, &info, &function), -EINVAL);
    bp_function *known = rig_function("known", 2);
    ck_assert_int_eq(
        bp_function_inline(known, known, 0, 2 * BP_INLINE_SKIP_SINGLE_BLOCK, &function), -EINVAL);
    info.block_count = SIZE_MAX;
    ck_assert_int_eq(bp_function_register(rig.module, &info, &function), -E2BIG);
    info = (bp_function_info){.name = "no size"};
    ck_assert_int_eq(bp_function_register(rig.module, &info, &function), -EINVAL);
    ck_assert_ptr_null(function);

    tool *client = tool_collect("");
    rig_call(rig_function("caf\xE9", 1), 1, 3);
    rig_push(rig_function(test_format("%070000d", 0), 1), 0);
    rig_run(5 * MS);
    const profile *result = tool_stop(client);
    assert_calls(result, "caf\xEF\xBF\xBD", 3);
    ck_assert_uint_gt(function_named(result, test_format("%01024d", 0))->self.samples, 0);
    rig_stop();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("provider counts");
    TCase *tests = test_case(suite, "counts");
    tcase_add_loop_test(tests, probes_follow_the_sessions, 0, 2);
    tcase_add_loop_test(tests, three_overlapping_sessions_each_see_their_own_time, 0, 2);
    tcase_add_loop_test(tests, counts_arrive_while_the_session_runs, 0, 2);
    tcase_add_loop_test(tests, a_function_is_its_code_and_outlives_an_unload, 0, 2);
    tcase_add_loop_test(tests, early_exits_and_doubts_are_reported, 0, 2);
    tcase_add_loop_test(tests, a_program_far_larger_than_one_slice_is_exact, 0, 2);
    tcase_add_test(tests, a_host_that_ends_right_after_its_answer_keeps_its_counts);
    tcase_add_test(tests, derived_counters_that_come_too_late_mark_the_trace_as_cut);
    tcase_add_loop_test(tests, a_region_may_be_stopped_from_a_callback, 0, 2);
    tcase_add_test(tests, a_large_snapshot_is_written_in_slices);
    tcase_add_test(tests, a_filter_that_names_a_function_may_count_its_file);
    tcase_add_test(tests, inlined_code_is_counted_once);
    tcase_add_loop_test(tests, derived_counters_are_refreshed_at_both_ends, 0, 2);
    tcase_add_loop_test(tests, a_session_waits_until_probes_are_on, 0, 2);
    tcase_add_test(tests, a_host_that_cannot_count_blocks_says_so);
    tcase_add_test(tests, bad_descriptions_are_refused_and_odd_names_repaired);
    return suite;
}
