/* Tests that loop run under both drivers: `_i` is the driver. */
#include <math.h>

#include "tests/provider/tool.h"

static void assert_self_ms(const profile *result, const char *name, double expected, double slack)
{
    const profile_function *function = function_named(result, name);
    double actual = (double)function->self.ns / MS;
    ck_assert_msg(fabs(actual - expected) <= slack, "%s has %.1f ms, not %.1f", name, actual,
                  expected);
    /* Tools that count samples must agree with tools that weigh them. */
    double counted = (double)(function->self.samples * result->interval_ns) / MS;
    ck_assert_double_le(fabs(counted - actual), 2.0 * (double)result->interval_ns / MS);
}

static void run_in(bp_function *function, uint64_t duration_ns)
{
    rig_push(function, 0);
    rig_run(duration_ns);
    rig_pop();
}

/* The period is exactly the interval, which a sampler without jitter would see as all or nothing.
 */
START_TEST(work_in_step_with_the_interval_is_split_fairly)
{
    rig_open(_i);
    bp_function *heavy = rig_function("heavy", 1);
    bp_function *light = rig_function("light", 1);
    tool *fine = tool_collect("");
    tool *coarse = tool_collect("interval=3ms");
    for (int round = 0; round < 6000; round++) {
        run_in(heavy, MS * 3 / 4);
        run_in(light, MS / 4);
    }
    const profile *results[] = {tool_stop(fine), tool_stop(coarse)};
    for (size_t index = 0; index < 2; index++) {
        assert_self_ms(results[index], "heavy", 4500, 180);
        assert_self_ms(results[index], "light", 1500, 180);
        ck_assert_double_eq_tol((double)results[index]->time.ns / MS, 6000, 7);
    }
    rig_stop();
}
END_TEST

START_TEST(a_long_native_call_gets_its_own_time_and_no_other)
{
    rig_open(_i);
    bp_function *native = rig_function("read", 0);
    tool *client = tool_collect("");
    run_in(rig_function("before", 1), 50 * MS);
    rig_push(rig_function("caller", 2), 12);
    rig_push(native, 0);
    rig.now_ns += 3000 * MS;
    if (_i == BP_DRIVER_THREAD)
        rig_serve_until(__atomic_load_n(&rig.sampler->threshold, __ATOMIC_RELAXED));
    bp_sampler_native_returned(rig.sampler);
    rig.stack.count = 0;
    run_in(rig_function("after", 1), 50 * MS);

    const profile *result = tool_stop(client);
    assert_self_ms(result, "before", 50, 2);
    assert_self_ms(result, "read", 3000, 2);
    assert_self_ms(result, "after", 50, 2);
    const profile_function *read = function_named(result, "read");
    ck_assert_uint_eq(read->self.waiting_ns, read->self.ns);
    ck_assert_uint_eq(function_named(result, "caller")->total.ns, read->self.ns);
    bool has_call_site = false;
    for (size_t index = 0; index < result->locations.count; index++)
        has_call_site |= result->locations.items[index].offset == 12 &&
                         result->locations.items[index].line == 101;
    ck_assert(has_call_site);
    rig_stop();
}
END_TEST

START_TEST(sampling_goes_on_with_a_clock_of_whole_milliseconds)
{
    rig_open(BP_DRIVER_HOST);
    bp_function *functions[] = {rig_function("heavy", 1), rig_function("light", 1)};
    tool *client = tool_collect("");
    rig_push(NULL, 0);
    for (uint64_t point = 1; point <= 4000 * 1000; point++) {
        rig.stack.items[0].function = functions[point % 2857 < 714];
        if (point % 1000 == 0)
            rig.now_ns += MS;
        bp_sample_point(rig.sampler);
    }
    const profile *result = tool_stop(client);
    assert_self_ms(result, "heavy", 3000, 120);
    assert_self_ms(result, "light", 1000, 120);
    rig_stop();
}
END_TEST

START_TEST(time_outside_the_vm_is_the_hosts)
{
    rig_open(_i);
    bp_function *script = rig_function("script", 1);
    bp_sampler_leave_vm(rig.sampler);
    rig.is_blocked = true; /* and yet the session must begin at once */
    tool *client = tool_collect("");
    rig.now_ns += 200 * MS;
    rig_serve_until(tool_progress(client).samples >= 190);
    bp_sampler_enter_vm(rig.sampler);
    bp_vm_poll(rig.vm);
    run_in(script, 100 * MS);
    bp_sampler_leave_vm(rig.sampler);
    rig.now_ns += 300 * MS;
    const profile *result = tool_stop(client);
    assert_self_ms(result, "script", 100, 2);
    assert_self_ms(result, "[host]", 500, 3);
    rig_stop();
}
END_TEST

START_TEST(a_vm_that_is_blocked_throughout_still_shows)
{
    rig_prepare(BP_DRIVER_THREAD);
    rig.vm_options.answer_timeout_ms = 1;
    rig_start();
    rig.is_blocked = true;
    tool *client = tool_collect("");
    rig.now_ns += 700 * MS;
    assert_self_ms(tool_stop(client), "[native]", 700, 2);
    rig_stop();
}
END_TEST

/* Far more samples than a session may hold back. */
START_TEST(a_vm_that_is_blocked_for_ten_minutes_loses_no_time)
{
    rig_prepare(_i);
    rig.options.output = "out.nettrace";
    rig_start();
    rig_serve_until(test_read_file("out.nettrace", NULL)[0]);
    rig.now_ns += 600000 * MS;
    rig_stop();
    const profile *result = read_trace("out.nettrace");
    ck_assert_uint_eq(result->lost_events, 0);
    assert_self_ms(result, "[native]", 600000, 2);
}
END_TEST

START_TEST(a_call_that_began_before_the_session_is_charged_to_its_caller)
{
    rig_prepare(BP_DRIVER_THREAD);
    rig.vm_options.answer_timeout_ms = 1;
    rig.vm_options.sampling = BP_SAMPLE_ON_INTERRUPT;
    rig_start();
    rig_push(rig_function("caller", 1), 0);
    rig.is_blocked = true;
    tool *client = tool_collect("");
    rig.now_ns += 700 * MS;
    bp_vm_poll(rig.vm);
    const profile *result = tool_stop(client);
    assert_self_ms(result, "[native]", 700, 2);
    ck_assert_uint_eq(function_named(result, "caller")->total.ns, result->time.ns);
    rig_stop();
}
END_TEST

static void walk_one(void *user, bp_stack *stack)
{
    bp_stack_push(stack, user, 0);
    bp_stack_set_waiting(stack);
}

static bp_sampler *add_thread(const char *name)
{
    bp_sampler *sampler = NULL;
    bp_sampler_options options = {sizeof options, name, 0, walk_one, .user = rig_function(name, 1)};
    ck_assert_int_eq(bp_sampler_create(rig.vm, &options, &sampler), 0);
    return sampler;
}

START_TEST(an_interrupt_samples_every_thread)
{
    rig_prepare(BP_DRIVER_THREAD);
    rig.vm_options.sampling = BP_SAMPLE_ON_INTERRUPT;
    rig_start();
    rig_push(rig_function("busy", 1), 0);
    bp_sampler *worker = add_thread("worker");
    tool *client = tool_collect("");
    ck_assert(rig.probes.samples && !rig.probes.sample_points);
    rig.now_ns += 40 * MS;
    rig_serve_until(tool_progress(client).samples >= 70);
    bp_sampler_destroy(worker);
    rig.now_ns += 60 * MS;
    const profile *result = tool_stop(client);
    assert_self_ms(result, "busy", 100, 2);
    assert_self_ms(result, "worker", 40, 2);
    ck_assert_uint_eq(result->threads.count, 2);
    ck_assert_uint_eq(result->time.waiting_ns, function_named(result, "worker")->self.ns);
    rig_stop();
}
END_TEST

START_TEST(a_host_may_report_stretches_later)
{
    rig_prepare(_i);
    rig.vm_options.sampling = BP_SAMPLE_ON_OWN_TIMER;
    rig_start();
    tool *client = tool_collect("");
    uint64_t start_ns = rig.now_ns;
    rig.now_ns += 1000 * MS;
    bp_sampler *late = add_thread("late");
    bp_sampler_add(late, start_ns - 500 * MS, start_ns + 100 * MS);
    bp_sampler_add(late, start_ns + 400 * MS, start_ns + 450 * MS);
    assert_self_ms(tool_stop(client), "late", 150, 3);
    rig_stop();
}
END_TEST

START_TEST(a_very_deep_stack_keeps_its_innermost_frames)
{
    rig_open(_i);
    bp_function *recursive = rig_function("recursive", 1);
    tool *client = tool_collect("");
    for (int depth = 0; depth < 100000; depth++)
        rig_push(recursive, 0);
    run_in(rig_function("leaf", 1), 20 * MS);
    const profile *result = tool_stop(client);
    assert_self_ms(result, "leaf", 20, 2);
    ck_assert_uint_eq(result->cut_stack_samples, result->time.samples);
    rig_stop();
}
END_TEST

START_TEST(a_stock_tool_gets_names_and_no_records)
{
    rig_open(_i);
    tool *client = tool_collect(NULL);
    ck_assert_int_eq(rig.probes.counts, BP_COUNTS_NONE);
    bp_function *unloaded = rig_function("unloaded", 1);
    run_in(unloaded, 10 * MS);
    rig_push(rig_function("kept", 1), 0);
    rig_run(2 * MS);
    bp_function_release(unloaded);
    const profile *result = tool_stop(client);
    ck_assert_uint_ge(function_named(result, "unloaded")->self.samples, 8);
    ck_assert(result->complete && result->unresolved_samples == 0);
    ck_assert_int_eq(result->counts, PROFILE_COUNTS_NONE);
    rig_stop();
}
END_TEST

START_TEST(frame_marks_bracket_work)
{
    rig_open(_i);
    bp_function *draw = rig_function("draw", 1);
    bp_frame_begin(rig.sampler, "unseen");
    tool *client = tool_collect("");
    bp_frame_begin(rig.sampler, "GET /caf\xC3\xA9\xFF");
    run_in(draw, 16 * MS);
    bp_frame_begin(rig.sampler, test_format("%0300d", 0));
    run_in(draw, 40 * MS);
    bp_frame_end(rig.sampler);
    bp_frame_end(rig.sampler);
    const profile *result = tool_stop(client);
    ck_assert_uint_eq(result->frames.count, 2);
    ck_assert_str_eq(result->frames.items[0].name, "GET /caf\xC3\xA9?");
    ck_assert_uint_eq(result->frames.items[0].duration_ns, 16 * MS);
    ck_assert_uint_eq(strlen(result->frames.items[1].name), 255);
    ck_assert_uint_eq(result->frames.items[1].start_ns, 16 * MS);
    ck_assert_uint_eq(result->frames.items[1].duration_ns, 40 * MS);
    rig_stop();
}
END_TEST

START_TEST(torn_samples_are_counted_apart_from_those_without_room)
{
    rig_prepare(_i);
    rig.vm_options.sampling = BP_SAMPLE_ON_OWN_TIMER;
    rig_start();
    tool *client = tool_collect("");
    uint64_t start_ns = rig.now_ns;
    rig.now_ns += 1000 * MS;
    bp_sampler *watched = add_thread("watched");
    bp_sampler_add(watched, start_ns, start_ns + 700 * MS);
    bp_sampler_add_lost(watched, start_ns + 700 * MS, start_ns + 900 * MS);
    bp_sampler_add_torn(watched, start_ns + 900 * MS, start_ns + 950 * MS);
    const profile *result = tool_stop(client);
    assert_self_ms(result, "watched", 700, 0.001);
    ck_assert_uint_eq(result->lost_events, 250);
    ck_assert_uint_eq(result->losses.told.torn_samples, 50);
    rig_stop();
}
END_TEST

/* Nothing drives the pump while the marks come, so the queue is sure to fill. */
START_TEST(lost_frame_marks_are_counted_apart_and_crowd_out_no_sample)
{
    enum { MARKS = 200000 };
    rig_prepare(BP_DRIVER_HOST);
    rig.options.output = "out.nettrace";
    rig_start();
    rig_serve();
    uint64_t start_ns = rig.now_ns;
    for (int mark = 0; mark < MARKS; mark++)
        bp_frame_begin(rig.sampler, "request");
    bp_frame_end(rig.sampler);
    rig_push(rig_function("work", 1), 0);
    for (uint64_t sample = 0; sample < 1000; sample++)
        bp_sampler_add(rig.sampler, start_ns + sample * MS, start_ns + (sample + 1) * MS);
    rig.now_ns += 1000 * MS;
    rig_stop();
    const profile *result = read_trace("out.nettrace");
    ck_assert_uint_gt(result->losses.told.frame_marks, 0);
    ck_assert_uint_eq(result->losses.told.frame_marks + result->frame_count, MARKS);
    ck_assert_uint_eq(result->lost_events, result->losses.told.frame_marks);
    test_result report = test_run("blockpipe report out.nettrace");
    assert_contains(report.out, "frame marks of 200,000");
    assert_lacks(report.err, "--interval");
    assert_lacks(report.err, "--buffersize");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("provider samples");
    TCase *tests = test_case(suite, "samples");
    tcase_add_loop_test(tests, work_in_step_with_the_interval_is_split_fairly, 0, 2);
    tcase_add_loop_test(tests, a_long_native_call_gets_its_own_time_and_no_other, 0, 2);
    tcase_add_test(tests, sampling_goes_on_with_a_clock_of_whole_milliseconds);
    tcase_add_loop_test(tests, time_outside_the_vm_is_the_hosts, 0, 2);
    tcase_add_test(tests, a_vm_that_is_blocked_throughout_still_shows);
    tcase_add_loop_test(tests, a_vm_that_is_blocked_for_ten_minutes_loses_no_time, 0, 2);
    tcase_add_test(tests, a_call_that_began_before_the_session_is_charged_to_its_caller);
    tcase_add_test(tests, an_interrupt_samples_every_thread);
    tcase_add_loop_test(tests, a_host_may_report_stretches_later, 0, 2);
    tcase_add_loop_test(tests, a_very_deep_stack_keeps_its_innermost_frames, 0, 2);
    tcase_add_loop_test(tests, a_stock_tool_gets_names_and_no_records, 0, 2);
    tcase_add_loop_test(tests, frame_marks_bracket_work, 0, 2);
    tcase_add_loop_test(tests, torn_samples_are_counted_apart_from_those_without_room, 0, 2);
    tcase_add_test(tests, lost_frame_marks_are_counted_apart_and_crowd_out_no_sample);
    return suite;
}
