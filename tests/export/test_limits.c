/* A small trace cannot make a command that takes it use much memory, time or disk. */
#include <stdio.h>

#include "schema/event_writer.h"
#include "tests/export/made_trace.h"

#ifdef TEST_SANITIZED /* sanitizers reserve terabytes of addresses, and are slow */
#define CONFINED "blockpipe"
#else
#define CONFINED "ulimit -v 400000 && ulimit -t 20 && blockpipe"
#endif

enum { DEPTH = BP_WRITER_MAX_FRAMES, LONG_TEXT_BYTES = 8000, FIRST_ADDRESS = 0x1000 };

static char *repeated(const char *text, size_t bytes)
{
    char *result = test_keep(bp_allocate(NULL, bytes + 1));
    for (size_t index = 0; index < bytes; index++)
        result[index] = text[index % strlen(text)];
    return result;
}

/* Method i has the one address FIRST_ADDRESS + i. */
static void begin(bp_writer *writer, const char *path, const char *name, size_t methods)
{
    bp_writer_init(writer, NULL, &(bp_writer_header){.ticks_per_second = 1000000000});
    bp_write_module(writer, 1, BP_WRITER_AT_LOAD, &(bp_writer_module){.id = 1, .path = path});
    for (size_t index = 0; index < methods; index++) {
        char number[32];
        snprintf(number, sizeof number, "%zu", index);
        bp_write_method(
            writer, 1, BP_WRITER_AT_LOAD,
            &(bp_writer_method){index + 1, 1, FIRST_ADDRESS + index, 1, 0, number, name, "()"});
    }
}

static uint32_t recursion_in(bp_writer *writer, size_t method, size_t depth)
{
    static uint64_t addresses[DEPTH];
    for (size_t level = 0; level < depth; level++)
        addresses[level] = FIRST_ADDRESS + method;
    return bp_writer_stack(writer, addresses, depth);
}

static void save(bp_writer *writer)
{
    ck_assert_int_eq(bp_writer_finish(writer), 0);
    test_write_bytes("trace", writer->output.bytes, writer->output.size);
    bp_writer_fini(writer);
    test_run_ok("gzip trace");
    size_t size = 0;
    test_read_file("trace.gz", &size);
    ck_assert_uint_lt(size, 1 << 20);
}

static void assert_refused(const char *command, const char *reason)
{
    assert_one_line_error(test_run(CONFINED " %s -o out", command), 1, reason);
    ck_assert(!test_file_exists("out"));
}

/* Samples take turns among deep stacks. */
static void make_restless_trace(size_t stacks, uint64_t samples)
{
    bp_writer writer;
    begin(&writer, "App.dll", "Deep", stacks);
    for (size_t method = 0; method < stacks; method++)
        ck_assert_uint_le(recursion_in(&writer, method, DEPTH), stacks + 1);
    uint32_t last = recursion_in(&writer, stacks - 1, DEPTH);
    for (uint64_t index = 0; index < samples; index++)
        bp_write_sample(&writer, &(bp_writer_sample){.thread = 1,
                                                     .ticks = 2 + index,
                                                     .stack = last - (uint32_t)(index % stacks)});
    save(&writer);
}

START_TEST(a_timeline_of_gigabytes_is_refused)
{
    make_restless_trace(2, 100000);
    assert_refused("export trace.gz -f chrome", "limit of 512 MiB");
    assert_refused("export trace.gz -f speedscope", "limit of 512 MiB");
    assert_refused("merge trace.gz", "limit of 512 MiB");
    test_run_ok(CONFINED " export trace.gz -f pprof -o out");
    test_run_ok(CONFINED " export trace.gz -f chrome --until 10ns -o out");
}
END_TEST

START_TEST(a_deep_stack_that_stays_costs_nothing)
{
    make_restless_trace(1, 300000);
    test_run_ok(CONFINED " export trace.gz -f chrome -o out");
    test_run_ok(CONFINED " export trace.gz -f speedscope -o out");
    test_run_ok(CONFINED " merge trace.gz -o out");
}
END_TEST

START_TEST(long_names_in_deep_stacks_are_refused)
{
    bp_writer writer;
    begin(&writer, "App.dll", repeated("n", LONG_TEXT_BYTES), 20);
    for (size_t method = 0; method < 20; method++)
        bp_write_sample(&writer,
                        &(bp_writer_sample){.thread = 1,
                                            .ticks = 2 + method,
                                            .stack = recursion_in(&writer, method, DEPTH)});
    save(&writer);
    assert_refused("export trace.gz -f folded", "limit of 512 MiB");
    assert_refused("export trace.gz -f chrome", "limit of 512 MiB");
}
END_TEST

START_TEST(a_call_tree_far_larger_than_its_file_is_cut_short)
{
    bp_writer writer;
    begin(&writer, "App.dll", "Deep", 150);
    for (size_t method = 0; method < 150; method++)
        bp_write_sample(&writer,
                        &(bp_writer_sample){.thread = 1,
                                            .ticks = 2 + method,
                                            .stack = recursion_in(&writer, method, DEPTH)});
    save(&writer);
    test_run_ok(CONFINED " export trace.gz -f flamegraph -o page.html");
    test_run_ok(CONFINED " diff trace.gz trace.gz -o changes.html");
    assert_contains(test_run(CONFINED " report trace.gz --tree").err, "more nodes than the limit");
}
END_TEST

START_TEST(a_long_path_cannot_be_repeated_for_every_function)
{
    bp_writer writer;
    begin(&writer, repeated("p", LONG_TEXT_BYTES), "M", 40000);
    save(&writer);
    assert_contains(test_run(CONFINED " report trace.gz").err, "more memory than the limit");
}
END_TEST

START_TEST(slow_frames_of_deep_stacks_are_refused)
{
    enum { FRAMES = 2000 };
    bp_writer writer;
    begin(&writer, "App.dll", "Deep", 1);
    uint32_t stack = recursion_in(&writer, 0, DEPTH);
    for (uint64_t ticks = 2; ticks <= 2 + FRAMES; ticks++) {
        bp_write_sample(&writer, &(bp_writer_sample){.thread = 1, .ticks = ticks, .stack = stack});
        Bp__Frame frame = BP__FRAME__INIT;
        frame.thread = frame.duration = 1;
        frame.start = ticks;
        Bp__Record record = BP__RECORD__INIT;
        record.n_frames = 1;
        record.frames = (Bp__Frame *[]){&frame};
        bp_write_record(&writer, ticks, &record);
    }
    save(&writer);
    assert_one_line_error(test_run(CONFINED " report trace.gz --slowest %d", FRAMES), 1,
                          "fewer frames");
    test_run_ok(CONFINED " report trace.gz --slowest 10");
}
END_TEST

START_TEST(a_file_in_thousands_of_versions_is_not_read_for_each)
{
    enum { VERSIONS = 5000 };
    test_write_file("big.lua", repeated("-- a comment that takes up room\n", 1 << 19));
    made_function *functions = test_keep(bp_allocate(NULL, VERSIONS * sizeof *functions));
    for (size_t index = 0; index < VERSIONS; index++)
        functions[index] = (made_function){
            "f", "/app/big.lua", 1, .block_count = 1, .counts = {1}, .source_hash = index + 1};
    make_trace("trace", &(made_trace){.functions = functions, .function_count = VERSIONS});
    test_run_ok(CONFINED " export trace -f pprof-executions -o out");
    test_result result = test_run(CONFINED " annotate trace f");
    ck_assert_int_eq(result.status, 0);
    assert_contains(result.err, "more versions than the limit of 16");
}
END_TEST

START_TEST(very_many_threads_fit_every_command)
{
    enum { THREADS = 50000 };
    bp_writer writer;
    begin(&writer, "App.dll", "Deep", 1);
    uint32_t stack = recursion_in(&writer, 0, 3);
    for (uint64_t index = 0; index < 2 * THREADS; index++)
        bp_write_sample(&writer, &(bp_writer_sample){
                                     .thread = 1 + index / 2, .ticks = 2 + index, .stack = stack});
    save(&writer);
    test_run_ok("for format in flamegraph pprof speedscope chrome folded; do (" CONFINED
                " export trace.gz -f $format -o out) || exit; done");
    test_run_ok(CONFINED " diff trace.gz trace.gz");
    test_run_ok(CONFINED " merge trace.gz -o sum");
    assert_contains(test_run_ok(CONFINED " report sum"), "100,000 on 50,000 threads");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("limits");
    TCase *tests = test_case(suite, "limits");
    tcase_add_test(tests, a_timeline_of_gigabytes_is_refused);
    tcase_add_test(tests, a_deep_stack_that_stays_costs_nothing);
    tcase_add_test(tests, long_names_in_deep_stacks_are_refused);
    tcase_add_test(tests, a_call_tree_far_larger_than_its_file_is_cut_short);
    tcase_add_test(tests, a_long_path_cannot_be_repeated_for_every_function);
    tcase_add_test(tests, slow_frames_of_deep_stacks_are_refused);
    tcase_add_test(tests, a_file_in_thousands_of_versions_is_not_read_for_each);
    tcase_add_test(tests, very_many_threads_fit_every_command);
    return suite;
}
