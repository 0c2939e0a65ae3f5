/* What becomes of a recording when its process is terminated or stopped. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/provider/lifetime.h"
#include "tests/provider/tool.h"

static bp_function *derived;

static void refresh_counters(void *user, bool boundary)
{
    (void)user;
    if (boundary && derived)
        rig_call(derived, 2, 9);
}

START_TEST(sigterm_ends_the_recording_properly_and_then_the_process)
{
    pid_t child = fork();
    if (child == 0) {
        signal(SIGTERM, SIG_DFL); /* Check has a handler */
        setenv("BLOCKPIPE_OUTPUT", "out.nettrace", 1);
        rig_prepare(BP_DRIVER_THREAD);
        rig.options.finish_on_sigterm = true;
        rig.vm_options.refresh_counters = _i ? refresh_counters : NULL;
        rig_start();
        derived = rig_function("work", 2);
        rig_call(derived, 2, _i ? 0 : 9);
        raise(SIGTERM);
        rig_serve_until(false);
    }
    ck_assert_int_eq(wait_for(child), 128 + SIGTERM);
    ck_assert(read_trace("out.nettrace")->complete);
    assert_calls(read_trace("out.nettrace"), "work", 9);
    ck_assert_uint_eq(count_sockets(), 0);
}
END_TEST

static struct sigaction earlier_action;

static void handle_and_pass_on(int signal_number)
{
    if (earlier_action.sa_handler != SIG_DFL)
        earlier_action.sa_handler(signal_number);
}

static bool sigterm_is(void (*handler)(int))
{
    struct sigaction now;
    return sigaction(SIGTERM, NULL, &now) == 0 && now.sa_handler == handler;
}

START_TEST(sigterm_is_left_to_a_program_that_wants_it_or_is_not_recorded)
{
    signal(SIGTERM, SIG_DFL);
    start_recording(BP_DRIVER_THREAD, "");
    ck_assert(sigterm_is(SIG_DFL));
    rig_stop();
    start_recording(BP_DRIVER_THREAD, "out.nettrace");
    ck_assert(!sigterm_is(SIG_DFL));
    rig_stop();
    ck_assert(sigterm_is(SIG_DFL));

    start_recording(BP_DRIVER_THREAD, "out.nettrace");
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = handle_and_pass_on}, &earlier_action);
    raise(SIGTERM);
    rig_stop();
    start_recording(BP_DRIVER_THREAD, "out.nettrace");
    ck_assert(sigterm_is(handle_and_pass_on));
    rig_stop();
}
END_TEST

static uint64_t clock_that_sees_stops(void *user)
{
    (void)user;
    return test_file_exists("stopped") ? rig.now_ns + 5000 * MS : rig.now_ns;
}

/* The clock moves only while the process is stopped, and while the two functions run. */
START_TEST(a_stopped_process_leaves_a_gap)
{
    if (_i)
        setenv("BLOCKPIPE_SANDBOX", "1", 1);
    pid_t child = fork();
    if (child == 0) {
        setenv("BLOCKPIPE_OUTPUT", "out.nettrace", 1);
        rig_prepare(BP_DRIVER_THREAD);
        rig.options.clock_ns = clock_that_sees_stops;
        rig_start();
        wait_until(test_read_file("out.nettrace", NULL)[0]);
        rig_push(rig_function("stopped_in", 1), 0);
        raise(SIGSTOP);
        bp_sampler_poll(rig.sampler);
        rig_pop();
        tool_close(tool_collect("")); /* so that the pump has had a turn since */
        rig_push(rig_function("later", 1), 0);
        rig_run(100 * MS);
        exit(7);
    }
    int status = 0;
    ck_assert(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    test_write_file("stopped", "");
    usleep(_i ? 600000 : 50000); /* shorter stops are not looked for */
    kill(child, SIGCONT);
    ck_assert_int_eq(wait_for(child), 7);
    const profile *result = read_trace("out.nettrace");
    ck_assert_uint_eq(result->losses.told.stopped_ns, 5000 * MS);
    ck_assert_double_eq_tol((double)result->time.ns / MS, 100, 2);
    ck_assert_double_eq_tol((double)function_named(result, "later")->self.samples, 100, 2);
    ck_assert_uint_eq(result->lost_events, 0);
}
END_TEST

static pthread_t vm_thread;
static atomic_int stops_made;

/* On the provider's thread, the first reading after one stop is followed by another. */
static uint64_t clock_that_stops_again(void *user)
{
    uint64_t now_ns = clock_that_sees_stops(user);
    if (!pthread_equal(pthread_self(), vm_thread) && test_file_exists("again") && !stops_made++)
        raise(SIGSTOP);
    return now_ns;
}

START_TEST(a_stop_in_the_middle_of_a_late_turn_leaves_a_gap)
{
    pid_t child = fork();
    if (child == 0) {
        vm_thread = pthread_self();
        setenv("BLOCKPIPE_OUTPUT", "out.nettrace", 1);
        rig_prepare(BP_DRIVER_THREAD);
        rig.options.clock_ns = clock_that_stops_again;
        rig_start();
        wait_until(test_read_file("out.nettrace", NULL)[0]);
        raise(SIGSTOP);
        wait_until(test_file_exists("stopped"));
        tool_close(tool_collect("")); /* so that the pump has had a turn since */
        exit(7);
    }
    static const char *const marks[] = {"again", "stopped"};
    for (size_t index = 0; index < BP_COUNT_OF(marks); index++) {
        int status = 0;
        ck_assert(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
        test_write_file(marks[index], "");
        usleep(50000); /* shorter stops are not looked for */
        kill(child, SIGCONT);
    }
    ck_assert_int_eq(wait_for(child), 7);
    ck_assert_uint_eq(read_trace("out.nettrace")->losses.told.stopped_ns, 5000 * MS);
}
END_TEST

START_TEST(without_a_thread_a_stop_is_waiting)
{
    pid_t child = fork();
    if (child == 0) {
        setenv("BLOCKPIPE_OUTPUT", "out.nettrace", 1);
        rig_prepare(BP_DRIVER_HOST);
        rig.options.clock_ns = NULL;
        rig_start();
        rig_push(rig_function("work", 1), 0);
        raise(SIGSTOP);
        bp_sampler_poll(rig.sampler);
        exit(7);
    }
    int status = 0;
    ck_assert(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    usleep(300000); /* the shortest that counts, and a little */
    kill(child, SIGCONT);
    ck_assert_int_eq(wait_for(child), 7);
    const profile_sum *work = &function_named(read_trace("out.nettrace"), "work")->self;
    ck_assert_uint_ge(work->waiting_ns, 290 * MS);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("provider signals");
    TCase *tests = test_case(suite, "signals");
    tcase_add_loop_test(tests, sigterm_ends_the_recording_properly_and_then_the_process, 0, 2);
    tcase_add_test(tests, without_a_thread_a_stop_is_waiting);
    tcase_add_test(tests, sigterm_is_left_to_a_program_that_wants_it_or_is_not_recorded);
    if (HAS_OWN_TABLE) {
        tcase_add_loop_test(tests, a_stopped_process_leaves_a_gap, 0, 2);
        tcase_add_test(tests, a_stop_in_the_middle_of_a_late_turn_leaves_a_gap);
    }
    return suite;
}
