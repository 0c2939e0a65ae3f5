#include "tests/provider/rig.h"

typedef struct {
    const char *name;
    uint64_t start_ns;
    uint64_t end_ns;
} call;

static call calls[4096];
static size_t call_count;

static void report(void *user, const char *name, uint64_t start_ns, uint64_t end_ns)
{
    ck_assert_ptr_eq(user, calls);
    ck_assert_uint_lt(call_count, BP_COUNT_OF(calls));
    calls[call_count++] = (call){test_format("%s", name), start_ns, end_ns};
}

static void watch(const char *filter)
{
    rig_open(BP_DRIVER_HOST);
    bp_shadow_stack_options options = {sizeof options, report, .filter = filter, .user = calls};
    ck_assert_int_eq(bp_provider_set_shadow_stack(rig.provider, &options), 0);
    rig_serve_until(rig.probes.shadow_stack);
}

static void enter(const char *name, uint64_t depth, uint64_t then_ms)
{
    bp_function *function = rig_function(name, 1);
    bp_call_enter(rig.sampler, function, depth);
    bp_function_release(function); /* the shadow stack must keep it alive */
    rig.now_ns += then_ms * MS;
}

/* As "name START-END", in milliseconds since the rig began. */
static const char *reported(void)
{
    const char *text = "";
    for (size_t index = 0; index < call_count; index++)
        text = test_format("%s%s%s %d-%d", text, index ? ", " : "", calls[index].name,
                           (int)(calls[index].start_ns / MS - 1000),
                           (int)(calls[index].end_ns / MS - 1000));
    return text;
}

START_TEST(tail_calls_errors_and_yields_keep_the_nesting)
{
    watch(NULL);
    enter("main", 1, 2);
    enter("first", 2, 2);
    enter("tail", 2, 2);
    enter("thrower", 3, 2);
    bp_call_leave(rig.sampler, 2);
    enter("coroutine", 5, 2);
    bp_call_leave(rig.sampler, 5);
    rig.now_ns += 2 * MS;
    enter("coroutine", 5, 2);
    ck_assert_int_eq(bp_provider_set_shadow_stack(rig.provider, NULL), 0);
    rig_serve_until(!rig.probes.shadow_stack);
    enter("unwatched", 1, 2);
    rig_stop();
    ck_assert_str_eq(reported(), "first 2-4, thrower 6-8, tail 4-8, coroutine 8-10, "
                                 "coroutine 12-14, main 0-14");
}
END_TEST

START_TEST(a_filter_skips_levels)
{
    watch("app.*");
    enter("app.outer", 1, 2);
    enter("library", 2, 2);
    enter("app.inner", 3, 2);
    rig_stop();
    ck_assert_str_eq(reported(), "app.inner 4-6, app.outer 0-6");
}
END_TEST

START_TEST(short_calls_are_thinned_out_but_keep_their_callers)
{
    watch(NULL);
    bp_function *outer = rig_function("outer", 1);
    bp_function *inner = rig_function("inner", 1);
    for (int round = 0; round < 100000; round++) {
        bp_call_enter(rig.sampler, outer, 1);
        rig.now_ns += 1000;
        bp_call_enter(rig.sampler, inner, 2);
        rig.now_ns += 1000;
        bp_call_leave(rig.sampler, 2);
        bp_call_leave(rig.sampler, 1);
    }
    size_t inner_count = 0;
    for (size_t index = 0; index < call_count; index++) {
        if (strcmp(calls[index].name, "inner") != 0)
            continue;
        inner_count++;
        ck_assert_str_eq(calls[index + 1].name, "outer");
        ck_assert_uint_eq(calls[index + 1].start_ns + 1000, calls[index].start_ns);
    }
    ck_assert_double_eq_tol((double)(call_count - inner_count), 200, 3); /* one a millisecond */
    ck_assert_double_eq_tol((double)inner_count, 100, 30);
    rig_stop();
}
END_TEST

START_TEST(depth_is_bounded)
{
    watch(NULL);
    for (uint64_t depth = 1; depth <= 100000; depth++)
        enter("recursive", depth, 0);
    rig.now_ns += 2 * MS;
    bp_call_leave(rig.sampler, 601);
    ck_assert_uint_eq(call_count, 0);
    bp_call_leave(rig.sampler, 1);
    ck_assert_uint_eq(call_count, 600);
    rig_stop();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("provider shadow stack");
    TCase *tests = test_case(suite, "shadow stack");
    tcase_add_test(tests, tail_calls_errors_and_yields_keep_the_nesting);
    tcase_add_test(tests, a_filter_skips_levels);
    tcase_add_test(tests, short_calls_are_thinned_out_but_keep_their_callers);
    tcase_add_test(tests, depth_is_bounded);
    return suite;
}
