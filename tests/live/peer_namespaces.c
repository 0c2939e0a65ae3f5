#include <signal.h>
#include <stdlib.h>

#include "tests/live/programs.h"

#define UNSHARE "unshare --user --map-root-user --mount --pid --kill-child --mount-proc"

/* The socket lies on a file system that only the container sees, and its path is nearly the longest
 * allowed, so that it no longer fits behind /proc/PID/root. */
static const char *container(const char *more_namespaces)
{
    const char *folder = test_format("%s/", getenv("TMPDIR"));
    folder = test_format("%s%0*d", folder, 68 - (int)strlen(folder), 0);
    test_run_ok("mkdir -p %s", folder);
    test_write_file("enter", "mount -t tmpfs none \"$TMPDIR\" && exec \"$@\"");
    return test_format("env TMPDIR=%s " UNSHARE " %s sh enter", folder, more_namespaces);
}

START_TEST(processes_in_containers_are_told_apart)
{
    const char *names[] = {test_format("%s-a", unique_name()), test_format("%s-b", unique_name())};
    test_process *workers[2];
    for (unsigned index = 0; index < 2; index++)
        workers[index] = start_worker(container(_i == 0 ? "" : "--net"), names[index]);
    for (unsigned index = 0; index < 2; index++) {
        const cJSON *entry = listed_process(names[index]);
        ck_assert_ptr_nonnull(entry);
        assert_contains(json_text(entry, "socket"), "dotnet-diagnostic-1-");
        test_process *collector =
            start_collect(test_format("-o out -p %d", (int)json_number(entry, "pid")));
        make_worker_work(workers[index], 10 + index);
        finish_collect(collector, SIGINT);
        ck_assert_uint_eq(figure_in("out", "work", "calls"), 10 + index);
    }
}
END_TEST

START_TEST(dotnet_in_a_container_is_recorded)
{
    const char *name = unique_name();
    start_workload(container("--net"), name);
    test_process *collector = start_collect(test_format("-o out --name %s", name));
    wait_until(figure_in("out", CRUNCH, "total_samples") > 0);
    finish_collect(collector, SIGINT);
    ck_assert(is_complete("out"));
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("blockpipe-lua");
    require_workload();
    test_require(system(UNSHARE " --net true") == 0, "unshare cannot make namespaces here");
    Suite *suite = suite_create("namespaces");
    TCase *tests = test_case(suite, "namespaces");
    tcase_add_test(tests, dotnet_in_a_container_is_recorded);
    tcase_add_loop_test(tests, processes_in_containers_are_told_apart, 0, 2);
    return suite;
}
