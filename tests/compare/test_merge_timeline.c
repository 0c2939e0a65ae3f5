/* Where a merge puts things in time, what it keeps beside samples and counts, and how it scales. */
#include <signal.h>

#include "schema/event_writer.h"
#include "server/profile/trace_file.h"
#include "tests/export/made_trace.h"

#define MS UINT64_C(1000000)

#ifdef TEST_SANITIZED /* sanitizers reserve terabytes of addresses, and are slow */
#define CONFINEMENT "ulimit -n 256"
#define COPIES 300
#else
#define CONFINEMENT "ulimit -n 256 && ulimit -d 12000"
#define COPIES 1000
#endif

enum { ADDRESS = 0x1000, START_TICKS = 5000 };

static void put_record(bp_writer *writer, uint64_t ms, Bp__Record record)
{
    record.base = ((Bp__Record)BP__RECORD__INIT).base;
    bp_write_record(writer, START_TICKS + ms * MS, &record);
}

static void put_descriptions(bp_writer *writer)
{
    Bp__Session session = BP__SESSION__INIT;
    session.counts = BP__COUNTS__COUNTS_CALLS;
    session.interval_ns = MS;
    Bp__Module module = BP__MODULE__INIT;
    module.id = 1;
    module.path = module.name = "app";
    Bp__Function function = BP__FUNCTION__INIT;
    function.id = function.module = function.code_hash = function.code_size = 1;
    function.name = "work";
    function.address = ADDRESS;
    function.counts = BP__COUNTS__COUNTS_CALLS;
    put_record(writer, 0,
               (Bp__Record){.session = &session,
                            .n_modules = 1,
                            .modules = (Bp__Module *[]){&module},
                            .n_functions = 1,
                            .functions = (Bp__Function *[]){&function}});
}

static void put_second(bp_writer *writer, uint64_t second, uint8_t calls)
{
    uint64_t ticks = START_TICKS + second * 1000 * MS + 1;
    uint32_t stack = bp_writer_stack(writer, (uint64_t[]){ADDRESS}, 1);
    for (uint64_t ms = 0; ms <= 100; ms++)
        bp_write_sample(writer,
                        &(bp_writer_sample){7, ticks + ms * MS, .stack = ms < 100 ? stack : 0});
    bp_write_amount(writer, &(bp_writer_amount){BP__MEASURE__MEASURE_ALLOC_BYTES, 1000 * calls, 1,
                                                7, 0, "Order", ticks, stack});
    bp_write_amount(writer, &(bp_writer_amount){BP__MEASURE__MEASURE_AWAIT, 5 * MS, 5, 7, 9, NULL,
                                                ticks, stack});
    bp_write_measurement(writer, ticks, &(bp_writer_instrument){"s", "App", "queue", "", "", false},
                         calls, 0);
    Bp__Frame pause = BP__FRAME__INIT;
    pause.thread = 7;
    pause.start = ticks;
    pause.duration = 3 * MS;
    Bp__Snapshot snapshot = BP__SNAPSHOT__INIT;
    snapshot.changes = (ProtobufCBinaryData){2, (uint8_t[]){0, calls}};
    put_record(
        writer, (second + 1) * 1000,
        (Bp__Record){.snapshot = &snapshot, .n_pauses = 1, .pauses = (Bp__Frame *[]){&pause}});
}

static void begin_run(bp_writer *writer, uint32_t pid, int64_t start_ms)
{
    bp_writer_init(
        writer, NULL,
        &(bp_writer_header){1700000000000 + start_ms, START_TICKS, 1000 * MS, .pid = pid});
    put_descriptions(writer);
}

static void finish_run(bp_writer *writer, const char *path)
{
    ck_assert_int_eq(bp_writer_finish(writer), 0);
    test_write_bytes(path, writer->output.bytes, writer->output.size);
    bp_writer_fini(writer);
}

static void put_task(bp_writer *writer, uint64_t ms, char *name)
{
    Bp__Task task = {((Bp__Task)BP__TASK__INIT).base, 9, name};
    put_record(writer, ms, (Bp__Record){.n_tasks = 1, .tasks = (Bp__Task *[]){&task}});
}

/* Two seconds, which each open with 100 samples. `calls` are made in the first, and twice as many
 * in the other. */
static void make_run(const char *path, uint32_t pid, int64_t start_ms, uint8_t calls)
{
    bp_writer writer;
    begin_run(&writer, pid, start_ms);
    put_task(&writer, 0, test_format("of-%u", pid));
    put_second(&writer, 0, calls);
    put_second(&writer, 1, 2 * calls);
    finish_run(&writer, path);
}

static uint64_t of_work(const char *arguments, const char *key)
{
    return json_number(report_function(report_of(arguments), "work"), key);
}

START_TEST(recordings_that_overlapped_overlap_and_others_follow)
{
    make_run("first", 10, 0, 1);
    make_run("beside", 11, 1000, 10);
    make_run("next_day", 12, 86400000, 40);
    test_run_ok("blockpipe merge next_day beside first -o sum");
    ck_assert_uint_eq(json_number(report_of("sum"), "duration_ns") / MS, 5000);
    ck_assert_uint_eq(of_work("sum --until 990ms", "self_samples"), 100);
    ck_assert_uint_eq(of_work("sum --until 1001ms", "calls"), 1);
    ck_assert_uint_eq(of_work("sum --from 999ms --until 1990ms", "self_samples"), 200);
    ck_assert_uint_eq(of_work("sum --from 999ms --until 2001ms", "calls"), 2 + 10);
    ck_assert_uint_eq(of_work("sum --from 2999ms", "calls"), 120);
    ck_assert_uint_eq(of_work("sum --process 11", "calls"), 30);
    test_run_ok("blockpipe merge sum first -o again");
    ck_assert_uint_eq(of_work("again --process 10", "calls"), 6);
    assert_contains(test_run("blockpipe report again --process 13").err, "no process matches");
}
END_TEST

START_TEST(every_measure_gauge_pause_and_task_is_kept)
{
    make_run("one", 10, 0, 1);
    make_run("other", 11, 500, 10);
    test_run_ok("blockpipe merge one other -o sum && blockpipe merge -w 3 sum -o again");
    ck_assert_uint_eq(of_work("sum", "self_alloc_bytes"), 33000);
    ck_assert_uint_eq(of_work("sum --until 400ms", "self_alloc_bytes"), 1000);
    ck_assert_uint_eq(of_work("again", "self_alloc_bytes"), 99000);
    ck_assert_uint_eq(of_work("sum", "total_await_ns"), 20 * MS);
    trace_file *task = NULL;
    trace_file_options options = {{.task = "of-11"}, .replay = false};
    ck_assert_int_eq(trace_file_open("sum", &options, &task, NULL), 0);
    ck_assert_uint_eq(trace_file_profile(task)->measures[MEASURE_AWAIT].sum.value, 10 * MS);
    trace_file_close(task);
    ck_assert_uint_eq(of_work("sum --process 11", "self_alloc_bytes"), 30000);
    assert_contains(test_run_ok("blockpipe report sum --measure alloc_bytes"), "Order");
    const cJSON *report = report_of("sum");
    ck_assert_uint_eq(json_number(report, "pause_count"), 4);
    ck_assert_uint_eq(json_number(report, "pause_ns"), 12 * MS);
    const cJSON *gauges = json_member(report, "gauges");
    ck_assert_int_eq(cJSON_GetArraySize(gauges), 2);
    ck_assert_uint_eq(json_number(cJSON_GetArrayItem(gauges, 1), "pid"), 11);
    ck_assert_uint_eq(json_number(cJSON_GetArrayItem(gauges, 1), "last"), 20);
}
END_TEST

START_TEST(containers_with_one_pid_keep_their_gauges_apart)
{
    make_run("one", 1, 0, 1);
    make_run("other", 1, 500, 10);
    make_run("rotated", 1, 2000, 3); /* goes on from the first */
    test_run_ok("blockpipe merge one other rotated -o sum && blockpipe merge sum -o again");
    const cJSON *gauges = json_member(report_of("again"), "gauges");
    ck_assert_int_eq(cJSON_GetArraySize(gauges), 2);
    ck_assert_uint_eq(json_number(gauges->child, "readings"), 4);
    ck_assert_uint_eq(json_number(gauges->child, "max"), 6);
    ck_assert_uint_eq(json_number(gauges->child->next, "min"), 10);
}
END_TEST

START_TEST(a_task_id_that_is_used_again_keeps_each_name)
{
    char *names[] = {"fetch", NULL, "save"};
    bp_writer writer;
    begin_run(&writer, 10, 0);
    for (uint64_t life = 0; life < BP_COUNT_OF(names); life++) {
        uint64_t ticks = START_TICKS + (1 + 10 * life) * MS;
        if (names[life])
            put_task(&writer, 10 * life, names[life]);
        uint32_t stack = bp_writer_stack(&writer, (uint64_t[]){ADDRESS}, 1);
        for (uint64_t ms = 0; ms <= life; ms++)
            bp_write_sample(&writer,
                            &(bp_writer_sample){7, ticks + ms * MS, stack, .coroutine = 9});
        Bp__Frame frame = BP__FRAME__INIT;
        frame.thread = 7;
        frame.task = 9;
        frame.start = ticks;
        frame.duration = (life + 1) * MS;
        put_record(&writer, 10 * life + 9,
                   (Bp__Record){.n_frames = 1,
                                .frames = (Bp__Frame *[]){&frame},
                                .n_gone_tasks = 1,
                                .gone_tasks = &frame.task});
    }
    finish_run(&writer, "run");
    test_run_ok("blockpipe merge run -o sum");
    ck_assert_uint_eq(of_work("sum --task fetch", "self_samples"), 1);
    ck_assert_uint_eq(of_work("sum --task save", "self_samples"), 3);
    ck_assert_uint_eq(json_number(report_of("sum --task fetch"), "frame_ns"), MS);
    ck_assert_uint_eq(json_number(report_of("sum --task save"), "frame_ns"), 3 * MS);
}
END_TEST

START_TEST(more_pauses_than_a_profile_keeps_are_all_counted)
{
    enum { AT_ONCE = 1000, PAUSES = 2 * PROFILE_MAX_SPANS + AT_ONCE };
    Bp__Frame pause = BP__FRAME__INIT;
    pause.thread = 7;
    pause.duration = 5;
    Bp__Frame *pauses[AT_ONCE];
    for (size_t index = 0; index < AT_ONCE; index++)
        pauses[index] = &pause;
    bp_writer writer;
    begin_run(&writer, 10, 0);
    for (uint64_t ms = 0; ms < PAUSES / AT_ONCE; ms++) {
        pause.start = START_TICKS + ms * MS;
        put_record(&writer, ms, (Bp__Record){.n_pauses = AT_ONCE, .pauses = pauses});
    }
    finish_run(&writer, "run");
    test_run_ok("blockpipe merge run -o sum");
    const cJSON *report = report_of("sum");
    ck_assert_uint_eq(json_number(report, "pause_count"), PAUSES);
    ck_assert_uint_eq(json_number(report, "pause_ns"), 5 * PAUSES);
}
END_TEST

START_TEST(the_counts_of_a_cut_merge_reach_to_its_latest_snapshot)
{
    make_run("long", 10, 0, 1);
    bp_writer writer;
    begin_run(&writer, 11, 100);
    put_second(&writer, 0, 1);
    finish_run(&writer, "short");
    test_run_ok("head -c -1 short >cut && blockpipe merge long cut -o sum");
    ck_assert_uint_eq(json_number(report_of("sum"), "counts_until_ns") / MS, 2000);
}
END_TEST

START_TEST(a_snapshot_that_began_before_its_run_still_does)
{
    make_run("first", 10, 0, 1);
    bp_writer writer;
    begin_run(&writer, 10, 2000);
    Bp__Snapshot snapshot = BP__SNAPSHOT__INIT;
    snapshot.start = START_TICKS / 2;
    snapshot.changes = (ProtobufCBinaryData){2, (uint8_t[]){0, 50}};
    put_record(&writer, 500, (Bp__Record){.snapshot = &snapshot});
    put_second(&writer, 1, 7);
    finish_run(&writer, "next");
    test_run_ok("blockpipe merge first next -o sum");
    ck_assert_uint_eq(of_work("next", "calls"), 50 + 7);
    ck_assert_uint_eq(of_work("next --until 3s", "calls"), 7);
    ck_assert_uint_eq(of_work("sum --from 2s", "calls"), 7);
    ck_assert_uint_eq(of_work("sum --from 1999ms", "calls"), 50 + 7);
    make_run("later", 10, 4000, 1);
    test_run_ok("blockpipe merge next later -o rest");
    ck_assert_uint_eq(of_work("rest", "calls"), 50 + 7 + 3);
    ck_assert_uint_eq(of_work("rest --until 5s", "calls"), 7 + 3);
}
END_TEST

/* For a second, thread 7 works or sleeps. The process pauses once. */
static void make_part(const char *path, int64_t start_ms, bool sleeps)
{
    bp_writer writer;
    begin_run(&writer, 10, start_ms);
    uint32_t stack = bp_writer_stack(&writer, (uint64_t[]){ADDRESS, ADDRESS}, 1 + sleeps);
    bp_write_sample(&writer,
                    &(bp_writer_sample){7, START_TICKS + 1, .stack = stack, .waiting = sleeps});
    bp_write_sample(&writer, &(bp_writer_sample){7, .ticks = START_TICKS + 1 + 1000 * MS});
    Bp__Frame pause = BP__FRAME__INIT;
    pause.thread = BP_WRITER_OWN_THREAD;
    pause.start = START_TICKS;
    pause.duration = MS;
    put_record(&writer, 1, (Bp__Record){.n_pauses = 1, .pauses = (Bp__Frame *[]){&pause}});
    finish_run(&writer, path);
}

static int thread_count(const char *path)
{
    return cJSON_GetArraySize(json_member(report_of(path), "threads"));
}

START_TEST(a_thread_goes_on_through_rotated_files)
{
    make_part("part1", 0, false);
    make_part("part2", 1000, true);
    make_part("part3", 2000, true);
    make_part("next_day", 86400000, false);
    test_run_ok("blockpipe merge part1 part2 part3 -o sum");
    ck_assert_int_eq(thread_count("sum"), 1);
    ck_assert_uint_eq(of_work("sum", "self_ns"), 3000 * MS);
    assert_lacks(test_run_ok("blockpipe report sum"), "folded away");
    test_run_ok("blockpipe merge sum next_day -o again");
    ck_assert_int_eq(thread_count("again"), 2);
}
END_TEST

START_TEST(an_empty_file_is_left_out_with_a_warning)
{
    make_run("run", 10, 0, 1);
    test_run_ok(": >empty; head -c 40 run >stump");
    test_result result = test_run("blockpipe merge empty run stump -o sum");
    ck_assert_int_eq(result.status, 0);
    assert_contains(result.err, "empty holds no recording");
    assert_contains(result.err, "stump holds no recording");
    ck_assert_uint_eq(of_work("sum", "calls"), 3);
    assert_one_line_error(test_run("blockpipe merge empty stump -o none"), 1, "empty is empty");
    ck_assert(!test_file_exists("none"));
}
END_TEST

START_TEST(a_thousand_traces_need_no_more_than_one)
{
    enum { FUNCTIONS = 60, STACKS = 30 };
    static made_function functions[FUNCTIONS];
    static made_samples samples[STACKS];
    for (uint32_t index = 0; index < FUNCTIONS; index++)
        functions[index] = (made_function){test_format("f%u", index), .line = 10 * index + 1,
                                           .block_count = 3, .counts = {1, 2, 3}};
    for (uint32_t index = 0; index < STACKS; index++)
        samples[index] = (made_samples){test_format("0 %u", index), 2, .thread = index % 2};
    make_trace("run", &(made_trace){MADE_FUNCTIONS(functions), MADE_SAMPLES(samples)});
    test_run_ok(CONFINEMENT " && blockpipe merge $(yes run | head -n %d) -o sum", COPIES);
    const cJSON *report = report_of("sum --thread 1");
    ck_assert_uint_eq(calls_of(report, "f59"), COPIES);
}
END_TEST

START_TEST(an_object_that_a_later_file_frees_is_not_live)
{
    test_write_file("app.lua", "local function early() return ('x'):rep(3e7) end\n"
                               "local function lasting() return ('y'):rep(2e7) end\n"
                               "local one, other = early(), lasting()\n"
                               "io.read() one = nil collectgarbage()\n"
                               "print('freed') io.stdout:flush() io.read()\n");
    test_process *collector =
        start_collect("--memory --rotate 250ms -o part.nettrace -- blockpipe-lua app.lua");
    wait_until(test_file_exists("part.0003.nettrace"));
    test_send(collector, "\n");
    test_wait_for_out(collector, "freed");
    kill(collector->pid, SIGTERM);
    test_finish(collector);
    test_run_ok("blockpipe merge part.*.nettrace -o sum");
    const cJSON *report = report_of("sum");
    uint64_t live = 0;
    const cJSON *function;
    cJSON_ArrayForEach (function, json_member(report, "functions"))
        live += json_number(function, "self_live_bytes");
    ck_assert_uint_ge(live, 20000000);
    ck_assert_uint_lt(live, 25000000);
}
END_TEST

static bool parts_have_calls_of(const char *name)
{
    if (test_run("blockpipe merge part.*.nettrace -o sum").status != 0)
        return false;
    const cJSON *function;
    cJSON_ArrayForEach (function, json_member(report_of("sum"), "functions"))
        if (strcmp(json_text(function, "name"), name) == 0)
            return cJSON_GetNumberValue(json_member(function, "calls")) > 0;
    return false;
}

static int count_parts(void)
{
    int count = 0;
    while (test_file_exists(test_format("part.%04d.nettrace", count + 1)))
        count++;
    return count;
}

/* Of those from `first` on that have ended. */
static int count_sampled_parts(int first)
{
    int count = 0;
    for (int part = first; part < count_parts(); part++)
        count +=
            json_number(report_of(test_format("part.%04d.nettrace", part)), "sample_count") > 0;
    return count;
}

/* No snapshot is sent while nothing runs, so the one with late() goes on from an earlier file. */
START_TEST(a_range_holds_no_snapshot_that_began_before_its_rotated_file)
{
    test_write_file("app.lua", "local function early() io.read() end\n"
                               "local function late() end\n"
                               "early() late()\n");
    test_process *collector =
        start_collect("--rotate 250ms -o part.nettrace -- blockpipe-lua app.lua");
    wait_until(parts_have_calls_of("early"));
    int counted = count_parts();
    wait_until(count_sampled_parts(counted + 1) >= 3);
    int quiet = count_parts();
    test_send(collector, "\n");
    test_finish(collector);
    ck_assert(parts_have_calls_of("late"));
    for (int part = quiet; part <= count_parts(); part++) {
        const cJSON *report = report_of(test_format("part.%04d.nettrace --until 1000s", part));
        const cJSON *from = json_member(report, "counts_from_ns");
        ck_assert(cJSON_IsNull(from) || cJSON_GetNumberValue(from) > 0);
    }
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("blockpipe-lua");
    Suite *suite = suite_create("merge_timeline");
    TCase *tests = test_case(suite, "timeline");
    tcase_add_test(tests, recordings_that_overlapped_overlap_and_others_follow);
    tcase_add_test(tests, every_measure_gauge_pause_and_task_is_kept);
    tcase_add_test(tests, containers_with_one_pid_keep_their_gauges_apart);
    tcase_add_test(tests, a_task_id_that_is_used_again_keeps_each_name);
    tcase_add_test(tests, more_pauses_than_a_profile_keeps_are_all_counted);
    tcase_add_test(tests, the_counts_of_a_cut_merge_reach_to_its_latest_snapshot);
    tcase_add_test(tests, a_snapshot_that_began_before_its_run_still_does);
    tcase_add_test(tests, a_range_holds_no_snapshot_that_began_before_its_rotated_file);
    tcase_add_test(tests, an_object_that_a_later_file_frees_is_not_live);
    tcase_add_test(tests, a_thread_goes_on_through_rotated_files);
    tests = test_case(suite, "inputs");
    tcase_add_test(tests, an_empty_file_is_left_out_with_a_warning);
    tcase_add_test(tests, a_thousand_traces_need_no_more_than_one);
    return suite;
}
