/* Real traces, against what TraceEvent and the runtime itself found in them. */
#include <glob.h>
#include <stdlib.h>

#include "tests/profile/expectations.h"

static const char *traces;
static const char *pgo;
static const char *browser;

static profile *profile_in(const char *folder, const char *name)
{
    size_t size = 0;
    const char *bytes = test_read_file(test_format("%s/%s.nettrace", folder, name), &size);
    return profile_of(bytes, size, NULL);
}

/* TraceEvent discards what it was holding for sorting; the whole blocks have more. */
static void expect_all_whole_blocks(cJSON *expected)
{
    enum { EVENTS = 3427, SAMPLES = 1355 };
    cJSON *counts[] = {json_member(expected, "sample_count"),
                       json_member(expected, "samples_with_unresolved_frame"),
                       json_member(json_member(expected, "top_inclusive")->child, "samples"),
                       json_member(json_member(expected, "top_exclusive")->child, "samples")};
    for (size_t index = 0; index < BP_COUNT_OF(counts); index++)
        cJSON_SetNumberHelper(counts[index], SAMPLES);
    cJSON_SetNumberHelper(json_member(expected, "event_count"), EVENTS);
}

START_TEST(every_trace_gives_its_expected_counts_and_lists)
{
    glob_t found;
    ck_assert_int_eq(glob(test_format("%s/*.expected.json", traces), 0, NULL, &found), 0);
    for (size_t index = 0; index < found.gl_pathc; index++) {
        cJSON *expected = test_json(test_read_file(found.gl_pathv[index], NULL));
        const char *name = json_text(expected, "file");
        if (strcmp(name, "net10-killed.nettrace") == 0)
            expect_all_whole_blocks(expected);
        assert_report_agrees(test_report(test_format("%s/%s", traces, name)), expected, false);
    }
    globfree(&found);
}
END_TEST

START_TEST(running_and_waiting_samples_are_told_apart)
{
    profile *threads = profile_in(traces, "net10-threads");
    uint64_t samples[2] = {0};
    for (size_t index = 0; index < threads->stacks.count; index++)
        samples[threads->stacks.items[index].waiting] += threads->stacks.items[index].samples;
    cJSON *expected =
        test_json(test_read_file(test_format("%s/net10-threads.expected.json", traces), NULL));
    ck_assert_uint_eq(samples[false], json_number(expected, "samples_managed"));
    ck_assert_uint_eq(samples[true], json_number(expected, "samples_external"));
    profile_destroy(threads);
}
END_TEST

START_TEST(a_killed_process_is_reported_as_cut_and_unresolved)
{
    test_result result = test_run("blockpipe report '%s/net10-killed.nettrace'", traces);
    assert_one_line_error(result, 0, "is cut");
    assert_contains(result.out, "Cut end");
    assert_contains(result.out, "Unresolved  1,355 samples (100.0%)");
}
END_TEST

static profile_function *function_with_token(const profile *source, uint32_t token)
{
    profile_function *found = NULL;
    for (size_t index = 0; index < source->functions.count; index++) {
        profile_function *function = &source->functions.items[index];
        const char *module = source->modules.items[function->module].name;
        if (function->token == token && strncmp(module, "System", strlen("System")) != 0 &&
            (!found || strcmp(module, "Loops") == 0))
            found = function;
    }
    ck_assert_msg(found, "no function has the token %x", token);
    return found;
}

/* Takes a row of the table away from the function's counts. */
static void take_away(const profile *source, char *row)
{
    enum { TOKEN, KIND = 4, OFFSET, OTHER, COUNT, COLUMNS };
    uint64_t cells[COLUMNS];
    for (size_t column = 0; column < COLUMNS; column++)
        cells[column] = strtoull(strsep(&row, "\t"), NULL, 0);
    profile_function *function = function_with_token(source, (uint32_t)cells[TOKEN]);
    uint64_t *count = NULL;
    for (size_t index = 0; cells[KIND] == 65 && index < function->blocks.count; index++)
        if (function->blocks.items[index].offset == cells[OFFSET])
            count = &function->blocks.items[index].count;
    for (size_t index = 0; cells[KIND] == 385 && index < function->edges.count; index++)
        if (function->edges.items[index].from_offset == cells[OFFSET] &&
            function->edges.items[index].to_offset == cells[OTHER])
            count = &function->edges.items[index].count;
    ck_assert_ptr_nonnull(count);
    *count -= cells[COUNT];
    function->approximate = true; /* marks it as one that the table lists */
}

START_TEST(instrumentation_events_give_the_expected_counts)
{
    const char *name = _i == 0 ? "loops-blocks" : "loops-edges";
    profile *loops = profile_in(pgo, name);
    char *table = test_read_file(test_format("%s/%s.tsv", pgo, name), NULL);
    size_t rows = 0;
    strsep(&table, "\n");
    for (char *row = NULL; (row = strsep(&table, "\n")) && row[0]; rows++)
        take_away(loops, row);
    ck_assert_uint_gt(rows, 20);
    for (size_t index = 0; index < loops->functions.count; index++) {
        const profile_function *function = &loops->functions.items[index];
        ck_assert_uint_eq(_i == 0 ? function->edges.count : function->blocks.count, 0);
        for (size_t block = 0; function->approximate && block < function->blocks.count; block++)
            ck_assert_uint_eq(function->blocks.items[block].count, 0);
        for (size_t edge = 0; function->approximate && edge < function->edges.count; edge++)
            ck_assert_uint_eq(function->edges.items[edge].count, 0);
    }
    profile_destroy(loops);
}
END_TEST

START_TEST(instantiations_add_up_and_are_listed)
{
    profile *loops = profile_in(pgo, "loops-blocks");
    const profile_function *pick = function_named(loops, "Loops.Pick(bool,!!0,!!0)");
    ck_assert_uint_eq(pick->calls, 10);
    ck_assert_uint_eq(pick->instances.count, 2);
    enum { ELEMENT_INT32 = 0x08, ELEMENT_CLASS = 0x12 };
    uint64_t elements = 0;
    for (size_t index = 0; index < 2; index++) {
        uint32_t argument = pick->instances.items[index].method_arguments.items[0];
        elements |= UINT64_C(1) << loops->types.items[argument].element_type;
    }
    ck_assert_uint_eq(elements, 1U << ELEMENT_INT32 | 1U << ELEMENT_CLASS);
    ck_assert_uint_eq(function_named(loops, "Loops.Fib(int32)")->instances.count, 0);
    profile_destroy(loops);
}
END_TEST

START_TEST(chunks_are_joined)
{
    profile *chunked = profile_in(pgo, "chunked");
    const profile_function *big = function_named(chunked, "Big.F(int32)");
    ck_assert_uint_eq(big->blocks.count, 24001);
    ck_assert_uint_eq(profile_function_executions(big), 1741824);
    ck_assert_uint_eq(big->blocks.items[24000].offset, 256747);
    ck_assert_uint_eq(big->blocks.items[24000].count, 100);
    profile_destroy(chunked);
}
END_TEST

static uint64_t gauge_figure(const cJSON *report, const char *name, const char *key)
{
    const cJSON *gauge = json_member(report, "gauges")->child;
    while (gauge && strcmp(json_text(gauge, "name"), name) != 0)
        gauge = gauge->next;
    ck_assert_msg(gauge, "there is no gauge %s", name);
    return json_number(gauge, key);
}

START_TEST(meters_and_event_counters_are_gauges)
{
    const cJSON *report = test_report(test_format("%s/net10-counters.nettrace", traces));
    ck_assert_uint_eq(gauge_figure(report, "answer", "mean"), 42);
    ck_assert_uint_eq(gauge_figure(report, "ticks", "sum"), 15);
    ck_assert_uint_eq(gauge_figure(report, "jobs", "sum"), 15);
    ck_assert_uint_eq(gauge_figure(report, "depth", "last"), 15);
    ck_assert_uint_eq(gauge_figure(report, "size p95", "max"), 5);
    assert_contains(test_run_ok("blockpipe report '%s/metrics.nettrace'", browser),
                    "418 KiB          dotnet.gc.last_collection.memory.committed_size");
}
END_TEST

START_TEST(a_browsers_idle_time_and_last_events_are_explained)
{
    profile *page = profile_in(browser, "websocket");
    ck_assert_uint_gt(function_named(page, "[host]")->self.ns, 3100000000);
    for (size_t index = 0; index < page->functions.count; index++)
        if (page->functions.items[index].kind == PROFILE_FUNCTION_CODE)
            ck_assert_uint_lt(page->functions.items[index].self.ns, 100000000);
    profile_destroy(page);
    test_result result = test_run("blockpipe report '%s/cpu-samples.nettrace'", browser);
    assert_one_line_error(result, 0, "lost 12 closing events");
    assert_lacks(result.err, "--buffersize");
}
END_TEST

Suite *test_suite(void)
{
    traces = test_require_sample("traces");
    pgo = test_require_sample("pgo");
    browser = test_require_sample("browser-traces");
    Suite *suite = suite_create("samples");
    TCase *tests = test_case(suite, "samples");
    tcase_add_test(tests, every_trace_gives_its_expected_counts_and_lists);
    tcase_add_test(tests, running_and_waiting_samples_are_told_apart);
    tcase_add_test(tests, a_killed_process_is_reported_as_cut_and_unresolved);
    tcase_add_loop_test(tests, instrumentation_events_give_the_expected_counts, 0, 2);
    tcase_add_test(tests, instantiations_add_up_and_are_listed);
    tcase_add_test(tests, chunks_are_joined);
    tcase_add_test(tests, meters_and_event_counters_are_gauges);
    tcase_add_test(tests, a_browsers_idle_time_and_last_events_are_explained);
    return suite;
}
