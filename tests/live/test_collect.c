/* How a recording stops, and what it leaves behind. */
#include <blockpipe/provider.h>
#include <glob.h>
#include <signal.h>
#include <unistd.h>

#include "server/support/units.h"
#include "tests/live/programs.h"

static test_process *attach(const test_process *worker, const char *options)
{
    return start_collect(test_format("-p %d %s", worker->pid, options));
}

START_TEST(each_way_of_stopping_is_clean)
{
    static const int signals[] = {SIGINT, SIGTERM, 0};
    test_process *worker = start_worker("", "77");
    test_wait_for_out(worker, "did 77");
    test_process *collector = attach(worker, "-o out.nettrace");
    make_worker_work(worker, 1000);
    if (signals[_i] == 0)
        test_send(collector, "\n");
    const char *messages = finish_collect(collector, signals[_i]);
    assert_contains(messages, "Wrote out.nettrace");
    assert_lacks(messages, "warning");
    ck_assert(is_complete("out.nettrace"));
    ck_assert_uint_eq(figure_in("out.nettrace", "work", "calls"), 1000);
    make_worker_work(worker, 5);
}
END_TEST

START_TEST(a_duration_outlasts_the_end_of_input)
{
    test_process *worker = start_worker("", "");
    test_run_ok("blockpipe collect -p %d --duration 300ms --interval 5ms --counts calls",
                worker->pid);
    cJSON *report = test_report(test_run_ok("printf %%s trace-*-%d.nettrace", worker->pid));
    ck_assert_uint_ge(json_number(report, "duration_ns"), 290000000);
    ck_assert_uint_eq(json_number(report, "interval_ns"), 5000000);
    ck_assert_str_eq(json_text(report, "counts"), "calls");
}
END_TEST

START_TEST(a_second_interrupt_keeps_what_has_arrived)
{
    test_process *worker = start_worker("", "");
    test_process *collector = attach(worker, "-o out.nettrace");
    make_worker_work(worker, 1000);
    wait_until(figure_in("out.nettrace", "work", "calls") == 1000);
    kill(worker->pid, SIGSTOP);
    wait_until(strstr(test_run_ok("cat /proc/%d/status", worker->pid), "stopped"));
    kill(collector->pid, SIGINT);
    test_wait_for_err(collector, "Waiting for the end of the trace");
    const char *messages = finish_collect(collector, SIGINT);
    assert_contains(messages, "is cut");
    assert_lacks(messages, "did not finish");
    ck_assert(!is_complete("out.nettrace"));
    ck_assert_uint_eq(figure_in("out.nettrace", "work", "calls"), 1000);
}
END_TEST

START_TEST(progress_is_shown_off_a_terminal_too)
{
    test_process *collector = attach(start_worker("", ""), "-o out");
    assert_contains(test_wait_for_err(collector, " samples  0 lost\n"), "So far: 0:");
    assert_lacks(finish_collect(collector, SIGINT), "\033");
}
END_TEST

START_TEST(a_file_survives_the_death_of_either_side)
{
    test_process *worker = start_worker("", "");
    test_process *collector = attach(worker, _i == 0 ? "-o out" : "-o out.nettrace.gz");
    const char *trace = _i == 0 ? "out" : "out.nettrace.gz";
    make_worker_work(worker, 1000);
    wait_until(figure_in(trace, "work", "calls") == 1000);
    if (_i == 0) {
        kill(worker->pid, SIGKILL);
        assert_contains(finish_collect(collector, 0), "is cut, since the process ended abruptly");
    } else {
        kill(collector->pid, SIGKILL);
        test_finish(collector);
        make_worker_work(worker, 5);
        ck_assert_mem_eq(test_read_file(trace, NULL), "\x1F\x8B", 2);
    }
    ck_assert(!is_complete(trace));
    ck_assert_uint_eq(figure_in(trace, "work", "calls"), 1000);
}
END_TEST

START_TEST(a_size_limit_stops_cleanly)
{
    test_process *worker = start_worker("", "spin");
    const char *messages = finish_collect(attach(worker, "--max-size 3K -o out"), 0);
    assert_contains(messages, "size limit");
    size_t size = 0;
    test_read_file("out", &size);
    ck_assert_uint_ge(size, 3072);
    ck_assert(is_complete("out"));
}
END_TEST

START_TEST(a_size_limit_lets_a_launched_command_run_on)
{
    test_process *collector =
        start_collect(test_format("--max-size 1 -o out -- %s", worker_command()));
    test_wait_for_err(collector, "Wrote out");
    make_worker_work(collector, 5);
    test_close_input(collector);
    finish_collect(collector, 0);
    ck_assert(is_complete("out"));
}
END_TEST

START_TEST(rotated_files_are_whole_and_add_up)
{
    test_process *worker = start_worker("", "");
    test_process *collector = attach(worker, "--rotate 250ms -o out.nettrace");
    uint64_t expected = 0;
    for (unsigned count = 20000; !test_file_exists("out.0004.nettrace"); count++) {
        make_worker_work(worker, count);
        expected += count;
    }
    const char *messages = finish_collect(collector, SIGINT);
    glob_t files;
    ck_assert_int_eq(glob("out.*.nettrace", 0, NULL, &files), 0);
    uint64_t calls = 0;
    uint64_t samples = 0;
    unsigned files_with_calls = 0;
    for (size_t index = 0; index < files.gl_pathc; index++) {
        cJSON *report = test_report(files.gl_pathv[index]);
        ck_assert(cJSON_IsTrue(json_member(report, "complete")));
        ck_assert_uint_eq(json_number(report, "lost_events"), 0);
        ck_assert_uint_eq(json_number(report, "unresolved_samples"), 0);
        assert_contains(json_text(report, "command"), "worker.lua");
        uint64_t own_calls = figure_in(files.gl_pathv[index], "work", "calls");
        calls += own_calls;
        files_with_calls += own_calls > 0;
        samples += json_number(report, "sample_count");
    }
    globfree(&files);
    ck_assert_uint_ge(files_with_calls, 2);
    ck_assert_uint_eq(calls, expected);
    assert_contains(messages, test_format(": %s samples", units_count(samples).text));
}
END_TEST

START_TEST(only_the_newest_files_are_kept)
{
    test_write_file("out.0000.nettrace", "not ours");
    test_process *collector =
        attach(start_worker("", ""), "--rotate 250ms --keep 2 -o out.nettrace");
    test_wait_for_err(collector, "Wrote out.0002.nettrace");
    finish_collect(collector, SIGTERM);
    ck_assert_str_eq(test_run_ok("ls out.* | wc -l"), "3\n");
    ck_assert(test_file_exists("out.0000.nettrace") && !test_file_exists("out.0001.nettrace"));
}
END_TEST

START_TEST(the_suffix_chooses_an_export)
{
    test_write_file("out.nettrace", "precious");
    test_run_ok("blockpipe collect -o out.folded -- %s 3000000", worker_command());
    assert_contains(test_read_file("out.folded", NULL), "obey");
    ck_assert_str_eq(test_run_ok("ls"), "out.folded\nout.nettrace\n");
    ck_assert_str_eq(test_read_file("out.nettrace", NULL), "precious");

    test_result piped = test_run("blockpipe collect --format LCOV -o - -- %s 12", worker_command());
    assert_contains(piped.out, "FNDA:12,");
    assert_lacks(piped.out, "did 12");
    assert_contains(piped.err, "did 12");
}
END_TEST

START_TEST(a_memory_profile_asks_for_allocations_and_not_for_counts)
{
    test_run_ok("blockpipe collect --counts none -o out.memory.pb.gz -- blockpipe-lua -e "
                "'local function hoard() for _ = 1, 1e5 do local _ = {} end end hoard()'");
    const char *texts = test_run_ok("gunzip <out.memory.pb.gz | tr -d '\\0'");
    assert_contains(texts, "alloc_space");
    assert_contains(texts, "hoard");
}
END_TEST

START_TEST(a_failed_export_keeps_the_recording)
{
    test_process *worker = start_worker("", "");
    test_process *collector = attach(worker, "-o out.pb.gz");
    make_worker_work(worker, 12);
    test_run_ok("mkdir out.pb.gz");
    kill(collector->pid, SIGINT);
    test_result result = test_finish(collector);
    ck_assert_int_eq(result.status, 1);
    assert_contains(result.err, "kept in out.nettrace");

    ck_assert_uint_eq(figure_in("out.nettrace", "work", "calls"), 12);
}
END_TEST

START_TEST(an_unwritable_output_is_refused_before_anything_runs)
{
    assert_one_line_error(test_run("blockpipe collect -o missing/out -- touch ran"), 1,
                          "cannot write missing/out: No such file");
    assert_one_line_error(test_run("blockpipe collect -o . -- touch ran"), 1, "Is a directory");
    ck_assert(!test_file_exists("ran"));
}
END_TEST

START_TEST(the_output_never_replaces_the_commands_own_file)
{
    test_write_file("app.lua", "print(1)");
    assert_one_line_error(test_run("blockpipe collect -o ./app.lua -- blockpipe-lua app.lua"), 1,
                          "would replace a file that the command names");
    ck_assert_str_eq(test_read_file("app.lua", NULL), "print(1)");
}
END_TEST

START_TEST(closed_standard_streams_do_no_harm)
{
    test_run_ok("blockpipe collect -p %d -d 10ms -o out <&- >&- 2>&-", start_worker("", "")->pid);
    ck_assert(is_complete("out"));
    assert_one_line_error(test_run("blockpipe report out >&-"), 1, "standard output");
}
END_TEST

START_TEST(likely_slips_get_a_warning)
{
    test_result result =
        test_run("blockpipe collect -o a.SVG --interval 1 -- %s", worker_command());
    ck_assert_int_eq(result.status, 0);
    assert_contains(result.err, "a.SVG will be a binary trace");
    assert_contains(result.err, "samples are 1.00 s apart");
}
END_TEST

START_TEST(a_full_disk_ends_the_recording_but_not_the_program)
{
    test_result result = test_run("blockpipe collect -o /dev/full -- %s 12", worker_command());
    assert_one_line_error(result, 1, "No space left");
    assert_contains(result.out, "did 12");
}
END_TEST

START_TEST(the_providers_notice_is_shown)
{
    bp_provider *provider = NULL;
    bp_provider_options options = {sizeof options, "Plain", .counts_hint = "restart with \033-x"};
    ck_assert_int_eq(bp_provider_create(&options, &provider), 0);
    test_result result = test_run("blockpipe collect -p %d --counts blocks -d 10ms", getpid());
    bp_provider_destroy(provider);
    assert_contains(result.err, "(Plain");
    assert_contains(result.err, "warning: restart with \\x1b-x\n");
}
END_TEST

START_TEST(wrong_usage_is_named)
{
    static const char *const cases[][2] = {
        {"", "give a target"},
        {"1234", "a process id goes after -p"},
        {"blockpipe-lua -e 1", "a command to start goes after --"},
        {"--listen 9000", "127.0.0.1:9000 for a port"},
        {"--socket a -- true", "only one target"},
        {"--socket a --keep 2", "--keep needs --rotate"},
        {"--socket a --all", "--all needs"},
        {"--socket a --rotate 1m -o -", "several files"},
        {"--socket a --format nope", "nope"},
        {"--socket a --counts none --format lcov", "needs counts"},
        {"--socket a -o out.gcdump", "take one with 'blockpipe heap'"},
        {"--socket a --providers Name:xyz", "hexadecimal"},
        {"--socket a --filter $(printf %040000d 0)", "64 KiB"}};
    for (size_t index = 0; index < BP_COUNT_OF(cases); index++)
        assert_one_line_error(test_run("blockpipe collect %s", cases[index][0]), 2,
                              cases[index][1]);
}
END_TEST

START_TEST(a_filter_that_matches_nothing_is_pointed_out)
{
    test_write_file("app.lua", "local function work() end work()");
    test_result missed = test_run("blockpipe collect --filter wrok -o a -- blockpipe-lua app.lua");
    ck_assert_int_eq(missed.status, 0);
    assert_contains(missed.err, "--filter matched no function");
    assert_one_line_error(test_run("blockpipe report a"), 0, "no function matched its --filter");
    assert_contains(test_run("blockpipe export a -o a.info").err, "with a --filter that matches");
    test_result met = test_run("blockpipe collect --filter work -o b -- blockpipe-lua app.lua");
    assert_lacks(met.err, "--filter");
    ck_assert_uint_eq(figure_in("b", "work", "calls"), 1);
    ck_assert_str_eq(test_run("blockpipe report b").err, "");
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("blockpipe-lua");
    Suite *suite = suite_create("collect");
    TCase *tests = test_case(suite, "stopping");
    tcase_add_loop_test(tests, each_way_of_stopping_is_clean, 0, 3);
    tcase_add_test(tests, a_duration_outlasts_the_end_of_input);
    tcase_add_test(tests, a_second_interrupt_keeps_what_has_arrived);
    tcase_add_test(tests, progress_is_shown_off_a_terminal_too);
    tcase_add_loop_test(tests, a_file_survives_the_death_of_either_side, 0, 2);
    tcase_add_test(tests, a_size_limit_stops_cleanly);
    tcase_add_test(tests, a_size_limit_lets_a_launched_command_run_on);
    tests = test_case(suite, "output");
    tcase_add_test(tests, rotated_files_are_whole_and_add_up);
    tcase_add_test(tests, only_the_newest_files_are_kept);
    tcase_add_test(tests, the_suffix_chooses_an_export);
    tcase_add_test(tests, a_memory_profile_asks_for_allocations_and_not_for_counts);
    tcase_add_test(tests, a_failed_export_keeps_the_recording);
    tcase_add_test(tests, an_unwritable_output_is_refused_before_anything_runs);
    tcase_add_test(tests, a_full_disk_ends_the_recording_but_not_the_program);
    tcase_add_test(tests, the_output_never_replaces_the_commands_own_file);
    tcase_add_test(tests, closed_standard_streams_do_no_harm);
    tcase_add_test(tests, likely_slips_get_a_warning);
    tcase_add_test(tests, wrong_usage_is_named);
    tcase_add_test(tests, the_providers_notice_is_shown);
    tcase_add_test(tests, a_filter_that_matches_nothing_is_pointed_out);
    return suite;
}
