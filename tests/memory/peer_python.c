#include <stdlib.h>
#include <unistd.h>

#include "tests/memory/checks.h"

static const char *const versions[] = {"3.12", "3.15", "3.13", "3.14"};
enum { OLDEST_AND_NEWEST = 2 };

static const char *python_program(int which, const char *name)
{
    const char *python = test_deps_path(test_format("python%s/bin/python3", versions[which]));
    return program(test_format("env PYTHONPATH='%s' '%s' -m blockpipe",
                               test_build_path("lib/blockpipe/python"), python),
                   name);
}

START_TEST(known_amounts_are_estimated_within_a_tenth)
{
    check_known_amounts(python_program(_i, "known.py"));
    assert_contains(test_run_ok("blockpipe report known --measure live_bytes --thread MainThread"),
                    "keep");
}
END_TEST

/* Before 3.14 each offset above 256 in an event is a new int. So is each item of the range. */
START_TEST(the_events_that_count_blocks_allocate_nothing_of_the_program_s)
{
    test_write_file("loops.py", "import itertools\n"
                                "for name in 'without_ints', 'with_ints':\n"
                                "    exec(f'def {name}(items):\\n' + '    one = 1\\n' * 100 +\n"
                                "         '    for item in items:\\n'\n"
                                "         '        if item is None: one = 1\\n')\n"
                                "without_ints(itertools.repeat(None, 4_000_000))\n"
                                "with_ints(range(1000, 4_001_000))\n");
    test_run_ok("blockpipe collect --inject --memory --counts blocks -o loops -- '%s' loops.py",
                test_deps_path(test_format("python%s/bin/python3", _i ? "3.13" : "3.12")));
    const cJSON *report = complete_report("loops");
    ck_assert_uint_lt(json_number(report_function(report, "without_ints"), "self_alloc_objects"),
                      40000);
    ck_assert_double_eq_tol(
        (double)json_number(report_function(report, "with_ints"), "self_alloc_objects"), 4e6, 6e5);
}
END_TEST

START_TEST(a_leak_in_a_web_server_is_found)
{
    check_planted_leak(python_program(_i, "server.py"), "Visit", "shop.visits.?");
}
END_TEST

START_TEST(objects_are_measured_and_traced_without_being_touched)
{
    test_process *python = start_ready(python_program(_i, "objects.py"));
    double traced_bytes = strtod(test_wait_for_out(python, "ready"), NULL);
    test_send(python, "\n");
    test_wait_for_out(python, "unchanged\n");
    cJSON *heap = heap_json(test_format("-p %d -o heap", python->pid));
    ck_assert_uint_eq(type_number(heap, "Plain", "objects"), 5000);
    ck_assert_double_eq_tol((double)type_number(heap, "Plain", "bytes"), traced_bytes, 5000);
    ck_assert_uint_gt(type_number(heap, "Slotted", "retained_bytes"), 5000000);
    ck_assert_uint_eq(type_number(heap, "Touchy", "objects"), 1);
    ck_assert_str_eq(fields_to("heap", "bytes"), "module __main__.__dict__.plain.?.second.payload");
    ck_assert_str_eq(fields_to("heap", "Captured"),
                     "module __main__.__dict__.closure.hidden.cell_contents");
    ck_assert_str_eq(fields_to("heap", "Local"), "local mine of main");
    test_send(python, "\n");
    test_close_input(python);
    assert_contains(test_finish(python).out, "unchanged\nunchanged\n");
}
END_TEST

/* As a server does before it forks its workers. */
START_TEST(frozen_objects_are_in_the_heap)
{
    test_write_file("frozen.py", "import gc\n"
                                 "class Item: pass\n"
                                 "early = [Item() for _ in range(500)]\n"
                                 "gc.freeze()\n"
                                 "late = [Item() for _ in range(70)] + early\n"
                                 "print('ready', flush=True); input()\n");
    test_process *python =
        start_ready(test_format("env BLOCKPIPE_PYTHON='%s/bin/python3' blockpipe-python frozen.py",
                                test_deps_path(_i ? "python3.15" : "python-early")));
    cJSON *heap = heap_json(test_format("-p %d", python->pid));
    ck_assert_uint_eq(type_number(heap, "Item", "objects"), 570);
}
END_TEST

START_TEST(the_collector_s_runs_are_pauses_and_nothing_stays_behind)
{
    test_write_file("pauses.py", "import blockpipe, gc, time\n"
                                 "gc.disable(); held = [[] for _ in range(200000)]\n"
                                 "print('ready', flush=True); input()\n"
                                 "blockpipe.frame_begin(); start = time.monotonic_ns()\n"
                                 "for _ in range(7): gc.collect()\n"
                                 "blockpipe.frame_end()\n"
                                 "print(time.monotonic_ns() - start, 'done', flush=True); input()\n"
                                 "print('callbacks', gc.callbacks)\n");
    test_process *python = start_ready(test_format(
        "env PYTHONPATH='%s' '%s' -m blockpipe pauses.py", test_build_path("lib/blockpipe/python"),
        test_deps_path(test_format("python%s/bin/python3", versions[_i]))));
    test_process *collector = start_collect(test_format("-p %d -o trace", python->pid));
    test_send(python, "\n");
    double timed_ns = strtod(test_wait_for_out(python, "done") + strlen("ready"), NULL);
    detach(collector);
    cJSON *report = complete_report("trace");
    ck_assert_uint_eq(json_number(report, "pause_count"), 7);
    ck_assert_double_le((double)json_number(report, "pause_ns"), timed_ns);
    ck_assert_double_gt((double)json_number(report, "pause_ns"), timed_ns / 2);
    cJSON *slowest = json_member(
        test_json(test_run_ok("blockpipe report trace --slowest 1 --json")), "slowest_frames");
    ck_assert_uint_eq(json_number(cJSON_GetArrayItem(slowest, 0), "paused_ns"),
                      json_number(report, "pause_ns"));
    test_send(python, "\n");
    assert_contains(test_finish(python).out, "callbacks []");
}
END_TEST

/* Its stop drops a hook that came after its start, and restores one that came before. */
START_TEST(it_survives_being_switched_beside_tracemalloc)
{
    test_process *python = start_ready(python_program(_i, "churn.py"));
    switch_often(python, _i == 0 ? 200 : 20);
    test_write_file("trace", "");
    test_wait_for_out(python, "tracing\n");
    switch_often(python, 3);
    test_process *collector = start_collect(test_format("--memory -p %d -o over", python->pid));
    test_write_file("allocate", "");
    unlink("trace");
    test_wait_for_out(python, "tracing\ntraced\n");
    wait_until(
        strstr(test_run("blockpipe report over --measure alloc_bytes").out, "after_tracemalloc"));
    test_write_file("trace", "");
    test_wait_for_out(python, "traced\ntracing\n");
    detach(collector);
    switch_often(python, 3);
    unlink("trace");
    test_wait_for_out(python, "traced\ntracing\ntraced\n");
    switch_often(python, 3);
    test_write_file("stop", "");
    test_result result = test_finish(python);
    assert_contains(result.out, "survived");
    ck_assert_str_eq(result.err, "");
    /* lzma allocates and frees without the GIL. */
    const cJSON *compress = report_find_function(complete_report("over"), "compress");
    ck_assert_uint_le(compress ? json_number(compress, "total_live_bytes") : 0, 20 << 20);
}
END_TEST

Suite *test_suite(void)
{
    for (size_t index = 0; index < BP_COUNT_OF(versions); index++)
        test_require(test_file_exists(test_deps_path(test_format("python%s", versions[index]))),
                     "Python is not installed; run scripts/peers/python.sh");
    test_require(test_file_exists(test_deps_path("python-early")),
                 "Python 3.12.3 is not installed; run scripts/peers/memory.sh");
    Suite *suite = suite_create("memory.python");
    TCase *tests = test_case(suite, "allocations");
    tcase_add_loop_test(tests, known_amounts_are_estimated_within_a_tenth, 0,
                        BP_COUNT_OF(versions));
    tcase_add_loop_test(tests, a_leak_in_a_web_server_is_found, 0, OLDEST_AND_NEWEST);
    tcase_add_loop_test(test_case(suite, "counting"),
                        the_events_that_count_blocks_allocate_nothing_of_the_program_s, 0, 2);
    tcase_add_loop_test(test_case(suite, "pauses"),
                        the_collector_s_runs_are_pauses_and_nothing_stays_behind, 0,
                        OLDEST_AND_NEWEST);
    tcase_add_loop_test(test_case(suite, "switches"), it_survives_being_switched_beside_tracemalloc,
                        0, OLDEST_AND_NEWEST);
    tcase_add_loop_test(test_case(suite, "heap"),
                        objects_are_measured_and_traced_without_being_touched, 0,
                        BP_COUNT_OF(versions));
    tcase_add_loop_test(test_case(suite, "frozen"), frozen_objects_are_in_the_heap, 0, 2);
    return suite;
}
