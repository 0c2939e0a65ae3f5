/* A reader that stalls for a real minute, longer than any time limit on either side. It needs no
 * peer, but is too slow for the plain test run. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/live/programs.h"

enum { STALL_MS = 61000, ROUND_US = 250000, MOST_GROWTH_KIB = 16 * 1024 };

static long resident_kib(const test_process *process)
{
    return strtol(test_run_ok("awk '/VmRSS/ { print $2 }' /proc/%d/status", process->pid), NULL,
                  10);
}

static void assert_only_samples_were_lost(const char *trace, const char *messages, uint64_t calls)
{
    assert_contains(messages, " lost ");
    assert_contains(messages, " samples of ");
    ck_assert(is_complete(trace));
    ck_assert_uint_gt(json_number(test_report(trace), "lost_events"), 0);
    ck_assert_uint_eq(figure_in(trace, "work", "calls"), calls);
}

START_TEST(programs_run_on_in_bounded_memory_and_lose_no_count)
{
    test_process *worker = start_worker("", "");
    test_process *attached =
        start_collect(test_format("-p %d --interval 20us -o attached", worker->pid));
    test_process *launcher =
        start_collect(test_format("--interval 20us -o launched -- %s", worker_command()));
    test_wait_for_out(launcher, "ready");
    long first_kib = resident_kib(worker);
    kill(attached->pid, SIGSTOP);
    kill(launcher->pid, SIGSTOP);
    uint64_t calls = 0;
    uint64_t end_ms = test_now_ms() + STALL_MS;
    for (unsigned count = 1000; test_now_ms() < end_ms; calls += count++) {
        make_worker_work(worker, count);
        make_worker_work(launcher, count);
        usleep(ROUND_US);
    }
    ck_assert_int_lt(resident_kib(worker) - first_kib, MOST_GROWTH_KIB);
    kill(attached->pid, SIGCONT);
    kill(launcher->pid, SIGCONT);
    assert_only_samples_were_lost("attached", finish_collect(attached, SIGINT), calls);
    kill(launcher->pid, SIGTERM);
    assert_only_samples_were_lost("launched", test_finish(launcher).err, calls);
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("blockpipe-lua");
    Suite *suite = suite_create("stall");
    tcase_add_test(test_case(suite, "stall"), programs_run_on_in_bounded_memory_and_lose_no_count);
    return suite;
}
