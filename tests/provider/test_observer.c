/* Threads' CPU clocks, and hosts that watch their threads from outside. */
#include <blockpipe/memory.h>
#include <blockpipe/observer.h>
#include <pthread.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "tests/provider/tool.h"

static uint64_t own_cpu_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * 1000 * MS + (uint64_t)used.tv_nsec;
}

static void computes(void)
{
    for (uint64_t end_ns = own_cpu_ns() + 200 * MS; own_cpu_ns() < end_ns;)
        continue;
}

static void sleeps(void)
{
    usleep(200 * 1000);
}

static void call_native(const char *name, void (*native)(void))
{
    rig_push(rig_function(name, 0), 0);
    native();
    bp_sampler_poll_native(rig.sampler);
    rig_pop();
}

START_TEST(a_native_call_that_computes_is_running_and_one_that_sleeps_is_waiting)
{
    rig_prepare(BP_DRIVER_THREAD);
    rig.options.clock_ns = NULL;
    rig_start();
    tool *on_wall = tool_collect("");
    tool *on_cpu = tool_collect("clock=cpu");
    call_native("warm_up", sleeps);
    call_native("computes", computes);
    call_native("sleeps", sleeps);
    const profile *wall = tool_stop(on_wall);
    const profile *cpu = tool_stop(on_cpu);
    const profile_sum *computing = &function_named(wall, "computes")->self;
    ck_assert_uint_gt(computing->ns - computing->waiting_ns, 190 * MS);
    ck_assert_uint_gt(function_named(wall, "sleeps")->self.waiting_ns, 190 * MS);
    ck_assert_double_eq_tol((double)function_named(cpu, "computes")->self.ns / MS, 200, 25);
    ck_assert_uint_eq(function_named(cpu, "sleeps")->self.ns, 0);
    rig_stop();
}
END_TEST

/* To getenv(), this is how the environment looks while another thread is in setenv(). */
START_TEST(a_sample_does_not_read_the_environment)
{
    rig_prepare(BP_DRIVER_THREAD);
    rig.options.clock_ns = NULL;
    rig_start();
    tool *collector = tool_collect("");
    char **variables = environ;
    environ = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    call_native("sleeps", sleeps);
    environ = variables;
    ck_assert_uint_gt(function_named(tool_stop(collector), "sleeps")->self.samples, 0);
    rig_stop();
}
END_TEST

static void walk_half_on_cpu(void *function, bp_stack *stack)
{
    bp_stack_push(stack, function, 0);
    bp_stack_set_coroutine(stack, 7);
    bp_stack_set_cpu_time(stack, 50 * MS);
}

static bp_sampler *create_sampler(bp_function *function)
{
    bp_sampler *sampler = NULL;
    bp_sampler_options options = {sizeof options, .walk_stack = walk_half_on_cpu, .user = function};
    ck_assert_int_eq(bp_sampler_create(rig.vm, &options, &sampler), 0);
    return sampler;
}

START_TEST(the_cpu_clock_gets_the_part_of_a_stretch_that_the_host_names)
{
    rig_open(_i);
    tool *on_wall = tool_collect("");
    tool *on_cpu = tool_collect("clock=cpu");
    bp_sampler *sampler = create_sampler(rig_function("work", 1));
    rig.now_ns += 100 * MS;
    bp_sampler_add(sampler, rig.now_ns - 100 * MS, rig.now_ns);
    ck_assert_double_eq_tol((double)function_named(tool_stop(on_wall), "work")->self.ns / MS, 100,
                            2);
    ck_assert_double_eq_tol((double)function_named(tool_stop(on_cpu), "work")->self.ns / MS, 50, 2);
    rig_stop();
}
END_TEST

static bp_region *record(const char *path)
{
    bp_region *region = NULL;
    bp_region_options options = {sizeof options, .path = path};
    ck_assert_int_eq(bp_region_start(rig.vm, &options, &region), 0);
    return region;
}

START_TEST(a_wait_that_began_before_the_session_counts_from_its_start)
{
    rig_open(_i);
    bp_value wait = {.size = sizeof wait,
                     .measure = BP_MEASURE_AWAIT,
                     .amount = 500 * MS,
                     .start_ns = rig.now_ns,
                     .sampler = create_sampler(rig_function("fetch", 1))};
    rig.now_ns += 200 * MS;
    bp_region *region = record("wait.nettrace");
    rig.now_ns += 300 * MS;
    ck_assert_int_eq(bp_vm_add_value(rig.vm, &wait), 0);
    ck_assert_int_eq(bp_region_stop(region), 0);
    const cJSON *fetch = report_function(complete_report("wait.nettrace"), "fetch");
    ck_assert_uint_eq(json_number(fetch, "total_await_ns"), 300 * MS);
    rig_stop();
}
END_TEST

static void refresh_nothing(void *user, bool boundary)
{
    (void)user, (void)boundary;
}

static void start_blocked_vm(void)
{
    rig_prepare(BP_DRIVER_THREAD);
    rig.vm_options.sampling = BP_SAMPLE_NEVER;
    rig.vm_options.refresh_counters = refresh_nothing;
    rig.vm_options.answer_timeout_ms = UINT32_MAX;
    rig_start();
    bp_sampler_destroy(rig.sampler);
    rig.is_blocked = true;
}

START_TEST(samples_alone_do_not_wait_for_a_vm_that_takes_none)
{
    start_blocked_vm();
    ck_assert(tool_stop(tool_collect("counts=none"))->complete);
    rig_stop();
}
END_TEST

static atomic_bool is_excusing;

static void *keep_excusing(void *has_counters)
{
    for (; is_excusing; usleep(1000))
        bp_vm_excuse(rig.vm, *(const bool *)has_counters);
    return NULL;
}

START_TEST(a_session_that_goes_on_without_an_excused_vm_says_so)
{
    bool has_counters = _i;
    pthread_t watcher;
    start_blocked_vm();
    is_excusing = true;
    ck_assert_int_eq(pthread_create(&watcher, NULL, keep_excusing, &has_counters), 0);
    const profile *result = tool_stop(tool_collect("counts=calls"));
    is_excusing = false;
    pthread_join(watcher, NULL);
    assert_contains(result->notice, "a native call held the interpreter");
    ck_assert(result->complete == has_counters);
    rig_stop();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("provider observer");
    TCase *clocks = test_case(suite, "clocks");
    tcase_add_test(clocks, a_native_call_that_computes_is_running_and_one_that_sleeps_is_waiting);
    tcase_add_test(clocks, a_sample_does_not_read_the_environment);
    tcase_add_loop_test(clocks, the_cpu_clock_gets_the_part_of_a_stretch_that_the_host_names, 0, 2);
    tcase_add_loop_test(clocks, a_wait_that_began_before_the_session_counts_from_its_start, 0, 2);
    TCase *hangs = test_case(suite, "hangs");
    tcase_add_test(hangs, samples_alone_do_not_wait_for_a_vm_that_takes_none);
    tcase_add_loop_test(hangs, a_session_that_goes_on_without_an_excused_vm_says_so, 0, 2);
    return suite;
}
