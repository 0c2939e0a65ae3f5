/* Merges real .NET traces: the figures must add up, and nothing else change. */
#include "server/profile/trace_file.h"
#include "tests/support/test.h"

static const char *const NAMES[] = {
    "traces/net10-threads", "traces/net10-killed", "traces/net10-dropped", "traces/synthetic-v6",
    "pgo/loops-blocks",     "pgo/loops-edges",     "pgo/chunked"};
static const char *folder;

static const profile_function *counterpart(const profile *sum, const profile *run,
                                           const profile_function *wanted)
{
    const profile_module *module = &run->modules.items[wanted->module];
    for (size_t index = 0; index < sum->functions.count; index++) {
        const profile_function *function = &sum->functions.items[index];
        const profile_module *other = &sum->modules.items[function->module];
        if (strcmp(function->name, wanted->name) == 0 && function->token == wanted->token &&
            strcmp(other->path, module->path) == 0 &&
            memcmp(other->debug_id, module->debug_id, sizeof module->debug_id) == 0)
            return function;
    }
    ck_abort_msg("the merged trace lacks %s", wanted->name);
    return NULL;
}

static void assert_doubled(const profile_function *sum, const profile_function *run)
{
    ck_assert_uint_eq(sum->self.samples, 2 * run->self.samples);
    ck_assert_uint_eq(sum->self.waiting_ns, 2 * run->self.waiting_ns);
    ck_assert_uint_eq(sum->total.ns, 2 * run->total.ns);
    ck_assert_uint_eq(sum->calls, 2 * run->calls);
    ck_assert_int_eq(sum->counts, run->counts);
    ck_assert_uint_eq(sum->instances.count, run->instances.count);
    ck_assert_uint_eq(sum->blocks.count, run->blocks.count);
    for (size_t index = 0; index < run->blocks.count; index++) {
        ck_assert_uint_eq(sum->blocks.items[index].offset, run->blocks.items[index].offset);
        ck_assert_uint_eq(sum->blocks.items[index].count, 2 * run->blocks.items[index].count);
    }
    ck_assert_uint_eq(sum->edges.count, run->edges.count);
    for (size_t index = 0; index < run->edges.count; index++) {
        ck_assert_uint_eq(sum->edges.items[index].to_offset, run->edges.items[index].to_offset);
        ck_assert_uint_eq(sum->edges.items[index].count, 2 * run->edges.items[index].count);
    }
}

START_TEST(a_trace_merged_with_itself_doubles)
{
    const char *path = test_format("%s/../%s.nettrace", folder, NAMES[_i]);
    test_run_ok("blockpipe merge '%s' '%s' -o sum", path, path);
    trace_file *run_file = NULL;
    trace_file *sum_file = NULL;
    ck_assert_int_eq(trace_file_open(path, NULL, &run_file, NULL), 0);
    ck_assert_int_eq(trace_file_open("sum", NULL, &sum_file, NULL), 0);
    const profile *run = trace_file_profile(run_file);
    const profile *sum = trace_file_profile(sum_file);
    ck_assert_uint_gt(run->functions.count, 0);
    ck_assert_uint_eq(sum->time.samples, 2 * run->time.samples);
    ck_assert_uint_eq(sum->time.ns, 2 * run->time.ns);
    ck_assert_uint_eq(sum->lost_events, 2 * run->lost_events);
    ck_assert_uint_eq(sum->unresolved_samples, 2 * run->unresolved_samples);
    ck_assert_uint_eq(sum->types.count, run->types.count);
    ck_assert(sum->complete == run->complete);
    for (size_t index = 0; index < run->functions.count; index++)
        assert_doubled(counterpart(sum, run, &run->functions.items[index]),
                       &run->functions.items[index]);
    trace_file_close(sum_file);
    trace_file_close(run_file);
}
END_TEST

START_TEST(the_compilers_formats_see_no_difference)
{
    const char *pgo = test_format("%s/../pgo", folder);
    test_run_ok("cp '%s/loops-blocks.nettrace' run && cp '%s/Loops.dll' .", pgo, pgo);
    test_run_ok("blockpipe merge -w 1 run -o copy");
    test_run_ok("for format in mibc pgo-text; do for trace in run copy; do "
                "blockpipe export $trace -f $format --assembly Loops.dll -o $trace.out || exit; "
                "done; cmp run.out copy.out || exit; done");
}
END_TEST

START_TEST(edges_keep_their_proportions)
{
    test_run_ok("cp '%s/../pgo/loops-edges.nettrace' run && blockpipe merge run run -o sum",
                folder);
    assert_contains(test_run_ok("blockpipe diff run sum"), "Block overlap: 100.0%");
}
END_TEST

Suite *test_suite(void)
{
    folder = test_require_sample("traces");
    test_require_sample("pgo");
    Suite *suite = suite_create("merge_samples");
    TCase *dotnet = test_case(suite, "dotnet");
    tcase_add_test(dotnet, the_compilers_formats_see_no_difference);
    tcase_add_test(dotnet, edges_keep_their_proportions);
    tcase_add_loop_test(dotnet, a_trace_merged_with_itself_doubles, 0, BP_COUNT_OF(NAMES));
    return suite;
}
