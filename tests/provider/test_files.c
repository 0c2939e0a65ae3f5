/* Recordings, regions, fork, exec and exit. Tests that loop run under both drivers. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/provider/lifetime.h"
#include "tests/provider/tool.h"

START_TEST(the_environment_starts_a_recording)
{
    setenv("BLOCKPIPE_COUNTS", "calls", 1);
    setenv("BLOCKPIPE_INTERVAL", _i ? "0.25" : "0,25 MS", 1);
    setenv("BLOCKPIPE_FILTER", "one;two", 1);
    start_recording(_i, "run-{pid}.nettrace");
    rig_call(rig_function("two", 1), 1, 2);
    rig_call(rig_function("three", 1), 1, 3);
    tool_close(tool_connect());
    rig_stop();
    const profile *result = read_trace(test_format("run-%d.nettrace", getpid()));
    ck_assert(result->complete && result->counts == PROFILE_COUNTS_CALLS);
    ck_assert_uint_eq(result->interval_ns, MS / 4);
    ck_assert_uint_eq(function_named(result, "two")->calls, 2);
    ck_assert_ptr_null(find_function(result, "three"));
    ck_assert_int_eq(rig.warning_count, 0);
}
END_TEST

START_TEST(microseconds_are_written_with_either_mu)
{
    setenv("BLOCKPIPE_INTERVAL", _i ? "750\u00b5s" : "750\u03bcs", 1);
    start_recording(BP_DRIVER_HOST, "out.nettrace");
    rig_stop();
    ck_assert_uint_eq(read_trace("out.nettrace")->interval_ns, 3 * MS / 4);
}
END_TEST

START_TEST(a_recording_that_cannot_be_made_is_reported)
{
    start_recording(_i, "missing/out.nettrace");
    assert_contains(rig.warning, "missing/out.nettrace: No such file");
    rig_stop();
    setenv("BLOCKPIPE_COUNTS", "lots", 1);
    start_recording(_i, "out.nettrace");
    assert_contains(rig.warning, "BLOCKPIPE_COUNTS");
    rig_stop();
}
END_TEST

START_TEST(a_full_disk_ends_the_recording_and_not_the_program)
{
    start_recording(_i, "/dev/full");
    rig_serve_until(rig.warning_count > 0 && !rig.probes.counts);
    assert_contains(rig.warning, "No space left");
    bp_region *region = NULL;
    bp_region_options options = {sizeof options, .path = "/dev/full"};
    ck_assert_int_eq(bp_region_start(rig.vm, &options, &region), -ENOSPC);
    rig_stop();
}
END_TEST

START_TEST(a_size_limit_raises_no_signal_and_leaves_a_readable_start)
{
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){100000, 100000});
        start_recording(_i, "out.nettrace");
        rig_push(rig_function("work", 1), 0);
        while (rig.warning_count == 0) {
            rig.now_ns += 100 * MS;
            bp_sampler_poll(rig.sampler);
            rig_serve();
        }
        _exit(strstr(rig.warning, "too large") ? 7 : 1);
    }
    ck_assert_int_eq(wait_for(child), 7);
    const profile *result = read_trace("out.nettrace");
    ck_assert(!result->complete);
    ck_assert_uint_gt(function_named(result, "work")->self.samples, 0);
}
END_TEST

START_TEST(a_pipe_that_closes_raises_no_signal)
{
    ck_assert_int_eq(mkfifo("pipe", 0600), 0);
    int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    start_recording(_i, "pipe");
    close(reader);
    rig_call(rig_function("work", 1), 1, 1);
    rig_serve_until(rig.warning_count > 0);
    assert_contains(rig.warning, "Broken pipe");
    rig_stop();
}
END_TEST

START_TEST(regions_record_their_own_stretch)
{
    rig_open(_i);
    bp_function *work = rig_function("work", 2);
    bp_region *outer = NULL;
    bp_region *inner = NULL;
    bp_region_options options = {sizeof options, .path = "outer.nettrace"};
    rig_call(work, 2, 1);
    ck_assert_int_eq(bp_region_start(rig.vm, &options, &outer), 0);
    ck_assert_int_eq(rig.probes.counts, BP_COUNTS_BLOCKS);
    ck_assert_int_eq(bp_region_start(rig.vm, &options, &inner), -EBUSY);
    rig_call(work, 2, 20);
    options.path = "inner.nettrace";
    ck_assert_int_eq(bp_region_start(rig.vm, &options, &inner), 0);
    rig_call(work, 2, 300);
    rig_push(work, 0);
    rig_run(30 * MS);
    ck_assert_int_eq(bp_region_stop(inner), 0);
    const profile *result = read_trace("inner.nettrace");
    assert_calls(result, "work", 300);
    ck_assert_double_eq_tol((double)result->time.ns / MS, 30, 2);
    options.counts = "lots";
    ck_assert_int_eq(bp_region_start(rig.vm, &options, &inner), -EINVAL);
    rig_stop(); /* with the outer one still open */
    ck_assert(read_trace("outer.nettrace")->complete);
    assert_calls(read_trace("outer.nettrace"), "work", 320);
}
END_TEST

START_TEST(exit_in_mid_session_ends_the_stream_properly)
{
    pid_t child = fork();
    if (child == 0) {
        rig_open(_i);
        rig_serve_until(test_file_exists("go"));
        rig_call(rig_function("work", 2), 2, 5);
        exit(7);
    }
    wait_until(endpoint_path(child));
    tool *client = tool_connect_to(child);
    tool_ask(client, "");
    tool_await_session(client);
    test_write_file("go", "");
    const profile *result = tool_read_to_end(client);
    ck_assert(result->complete);
    assert_calls(result, "work", 5);
    ck_assert_int_eq(wait_for(child), 7);
    ck_assert_ptr_null(endpoint_path(child));
}
END_TEST

START_TEST(a_forked_child_gets_an_endpoint_and_a_baseline_of_its_own)
{
    start_recording(_i, "run-{pid}.nettrace");
    bp_function *work = rig_function("work", 2);
    tool *client = tool_collect("");
    rig_call(work, 2, 1);
    pid_t child = fork();
    if (child == 0) {
        rig_serve();
        rig_call(work, 2, 20);
        rig_serve_until(test_file_exists("go"));
        rig_stop();
        _exit(7);
    }
    rig_call(work, 2, 300);
    assert_calls(tool_stop(client), "work", 301); /* it ends although the child lives */
    rig_serve_until(endpoint_path(child));
    client = tool_connect_to(child);
    tool_ask(client, "");
    tool_await_session(client);
    test_write_file("go", "");
    ck_assert_uint_eq(tool_read_to_end(client)->pid, (uint64_t)child);
    ck_assert_int_eq(wait_for(child), 7);
    assert_calls(read_trace(test_format("run-%d.nettrace", child)), "work", 20);
    ck_assert(tool_stop(tool_collect(""))->complete);
    rig_stop();
    assert_calls(read_trace(test_format("run-%d.nettrace", getpid())), "work", 301);
}
END_TEST

START_TEST(children_leave_the_parents_file_alone)
{
    start_recording(_i, "out.nettrace");
    bp_function *work = rig_function("work", 2);
    rig_call(work, 2, 4);
    pid_t child = fork();
    if (child == 0) {
        rig_serve();
        rig_call(work, 2, 100);
        exit(rig.probes.counts == BP_COUNTS_NONE ? 7 : 1);
    }
    ck_assert_int_eq(wait_for(child), 7);
    test_run_ok("%s 10", test_build_path("examples/tiny-vm"));
    rig_stop();
    ck_assert(read_trace("out.nettrace")->complete);
    assert_calls(read_trace("out.nettrace"), "work", 4);
}
END_TEST

START_TEST(exec_in_mid_session_leaves_a_readable_cut_trace)
{
    pid_t child = fork();
    if (child == 0) {
        rig_open(_i);
        bp_function *work = rig_function("work", 2);
        rig_serve_until(test_file_exists("count"));
        rig_call(work, 2, 5);
        rig_serve_until(test_file_exists("go"));
        execlp("sh", "sh", "-c", "until [ -e done ]; do sleep 0.01; done; exit 7", NULL);
    }
    wait_until(endpoint_path(child));
    tool *client = tool_connect_to(child);
    tool_ask(client, "");
    tool_await_session(client);
    test_write_file("count", "");
    const profile_function *seen = NULL;
    wait_until((seen = find_function(tool_peek(client), "work")) && seen->calls == 5);
    test_write_file("go", "");
    const profile *result = tool_read_to_end(client);
    ck_assert(!result->complete);
    assert_calls(result, "work", 5);
    test_write_file("done", "");
    ck_assert_int_eq(wait_for(child), 7);
}
END_TEST

/* The numbers are reused at once, so a stray write or close would show. */
START_TEST(a_daemon_may_close_every_descriptor)
{
    rig_open(_i);
    tool *client = tool_collect("");
    pid_t child = fork();
    if (child == 0) {
        closefrom(3);
        for (int count = 0; count < 30; count++)
            open("its-own", O_WRONLY | O_CREAT, 0600);
        rig_serve();
        bool is_well = endpoint_path(getpid()) != NULL;
        bp_provider_destroy(rig.provider);
        for (int file = 3; file < 33; file++)
            is_well &= lseek(file, 0, SEEK_END) == 0;
        _exit(is_well ? 7 : 1);
    }
    ck_assert_int_eq(wait_for(child), 7);
    ck_assert(tool_stop(client)->complete);
    rig_stop();
}
END_TEST

enum { OWN_FILES = 30 };

static bool has_own_files(void)
{
    struct stat facts;
    bool has_all = true;
    for (int file = 3; file < 3 + OWN_FILES; file++)
        has_all &= fstat(file, &facts) == 0 && S_ISREG(facts.st_mode) && fcntl(file, F_GETFD) == 0;
    return has_all;
}

static bool holds_in_descendants(bool (*holds)(void), int generations)
{
    if (generations == 0)
        return true;
    int status = 0;
    pid_t child = fork();
    if (child == 0)
        _exit(holds() && holds_in_descendants(holds, generations - 1) ? 0 : 1);
    return waitpid(child, &status, 0) == child && status == 0;
}

START_TEST(a_daemon_keeps_its_files_through_forks_and_exit)
{
    pid_t child = fork();
    if (child == 0) {
        closefrom(3);
        rig_open(BP_DRIVER_HOST);
        closefrom(3);
        for (int count = 0; count < OWN_FILES; count++)
            fputs("x", fopen("log", "a"));
        exit(holds_in_descendants(has_own_files, 2) ? 7 : 1);
    }
    ck_assert_int_eq(wait_for(child), 7);
    ck_assert_uint_eq(strlen(test_read_file("log", NULL)), OWN_FILES);
}
END_TEST

static bool lacks_input(void)
{
    rig_serve();
    return fcntl(STDIN_FILENO, F_GETFD) < 0 && endpoint_path(getpid());
}

START_TEST(a_closed_standard_stream_stays_closed_in_children)
{
    close(STDIN_FILENO);
    rig_open(BP_DRIVER_HOST);
    ck_assert(holds_in_descendants(lacks_input, 2));
    rig_stop();
}
END_TEST

START_TEST(a_programs_poll_set_is_not_taken_for_the_providers)
{
    pid_t child = fork();
    if (child == 0) {
        rig_open(BP_DRIVER_HOST);
        int number = bp_provider_descriptor(rig.provider);
        closefrom(3);
        while (epoll_create1(0) < number)
            continue;
        rig_serve();
        _exit(bp_provider_descriptor(rig.provider) > number && rig.warning_count == 0 ? 7 : 1);
    }
    ck_assert_int_eq(wait_for(child), 7);
}
END_TEST

static void fork_as_a_crash_handler_would(void *user, const char *message)
{
    (void)user;
    (void)message;
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    rig.warning_count += waitpid(child, NULL, 0) == child;
}

START_TEST(a_fork_from_inside_the_provider_does_not_hang)
{
    rig_prepare(BP_DRIVER_HOST);
    rig.options.output = "missing/out.nettrace";
    rig.options.warn = fork_as_a_crash_handler_would;
    rig_start();
    ck_assert_int_eq(rig.warning_count, 1);
    ck_assert(tool_stop(tool_collect(""))->complete);
    rig_stop();
}
END_TEST

START_TEST(closing_the_descriptors_of_a_session_only_ends_it)
{
    pid_t child = fork();
    if (child == 0) {
        start_recording(BP_DRIVER_HOST, "out.nettrace");
        closefrom(3);
        rig_serve();
        rig_serve();
        bp_provider_destroy(rig.provider);
        _exit(rig.warning_count > 0 && !rig.probes.counts ? 7 : 1);
    }
    ck_assert_int_eq(wait_for(child), 7);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("provider files");
    TCase *tests = test_case(suite, "files");
    tcase_add_loop_test(tests, the_environment_starts_a_recording, 0, 2);
    tcase_add_loop_test(tests, microseconds_are_written_with_either_mu, 0, 2);
    tcase_add_loop_test(tests, a_recording_that_cannot_be_made_is_reported, 0, 2);
    tcase_add_loop_test(tests, a_full_disk_ends_the_recording_and_not_the_program, 0, 2);
    tcase_add_loop_test(tests, a_size_limit_raises_no_signal_and_leaves_a_readable_start, 0, 2);
    tcase_add_loop_test(tests, a_pipe_that_closes_raises_no_signal, 0, 2);
    tcase_add_loop_test(tests, regions_record_their_own_stretch, 0, 2);
    tcase_add_loop_test(tests, exit_in_mid_session_ends_the_stream_properly, 0, 2);
    tests = test_case(suite, "fork");
    tcase_add_loop_test(tests, a_forked_child_gets_an_endpoint_and_a_baseline_of_its_own,
                        FIRST_FORKING_DRIVER, 2);
    tcase_add_loop_test(tests, children_leave_the_parents_file_alone, FIRST_FORKING_DRIVER, 2);
    tcase_add_loop_test(tests, exec_in_mid_session_leaves_a_readable_cut_trace, 0, 2);
    tcase_add_loop_test(tests, a_daemon_may_close_every_descriptor, FIRST_FORKING_DRIVER, 2);
    tcase_add_test(tests, a_fork_from_inside_the_provider_does_not_hang);
    tests = test_case(suite, "descriptors");
    tcase_add_test(tests, a_daemon_keeps_its_files_through_forks_and_exit);
    tcase_add_test(tests, a_closed_standard_stream_stays_closed_in_children);
    tcase_add_test(tests, a_programs_poll_set_is_not_taken_for_the_providers);
    tcase_add_test(tests, closing_the_descriptors_of_a_session_only_ends_it);
    return suite;
}
