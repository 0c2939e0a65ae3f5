#include <stdio.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "tests/export/made_trace.h"

enum { DEPTH = 5000, WIDE_FUNCTIONS = 60, WIDE_STACKS = 40000 };

/* One stack thousands deep, and more distinct nodes than a page takes. */
static void make_large_trace(const char *path)
{
    made_function functions[WIDE_FUNCTIONS];
    for (int index = 0; index < WIDE_FUNCTIONS; index++)
        functions[index] = (made_function){test_format("f%d", index), .line = index + 1};
    functions[1].name = "bottom";
    made_samples *samples = test_keep(calloc(WIDE_STACKS + 1, sizeof *samples));
    char(*stacks)[40] = test_keep(calloc(WIDE_STACKS, sizeof *stacks));
    uint64_t seed = 1;
    for (size_t index = 0; index < WIDE_STACKS; index++) {
        for (size_t level = 0; level < 10; level++)
            sprintf(stacks[index] + 3 * level, " %2d", 2 + (int)(test_random(&seed) % 58));
        samples[index] = (made_samples){stacks[index], .count = 1};
    }
    bp_buffer deep = {0};
    for (int level = 0; level < DEPTH; level++)
        bp_buffer_put_text(&deep, level + 1 < DEPTH ? "0 " : "1");
    samples[WIDE_STACKS] = (made_samples){test_keep(bp_buffer_take_text(&deep)), .count = 10000};
    make_trace(path,
               &(made_trace){MADE_FUNCTIONS(functions), samples, .sample_count = WIDE_STACKS + 1});
}

static void make_changed_traces(void)
{
    static const made_function functions[] = {
        {"main", .line = 1}, {"grows", .line = 5}, {"shrinks", .line = 9}, {"goes", .line = 12}};
    static const made_samples before[] = {
        {"0 1", .count = 10}, {"0 2", .count = 80}, {"0 3", .count = 10}};
    static const made_samples after[] = {{"0 1", .count = 150}, {"0 2", .count = 50}};
    make_trace("base", &(made_trace){MADE_FUNCTIONS(functions), MADE_SAMPLES(before)});
    make_trace("new", &(made_trace){MADE_FUNCTIONS(functions), MADE_SAMPLES(after)});
}

START_TEST(the_pages_work_in_a_browser)
{
    test_use_browser(_i);
    make_hostile_trace("hostile", false);
    make_large_trace("large");
    make_changed_traces();
    test_run_ok("blockpipe report --json hostile > hostile.json");
    test_run_ok("blockpipe export hostile -o hostile.html && blockpipe export large -o large.html");
    test_run_ok("blockpipe diff base new --flamegraph diff.html");
    test_run_ok("blockpipe export base --function nothing -o empty.html");
    test_run_ok("node '%s'", test_source_path("tests/export/flamegraph.mjs"));
}
END_TEST

Suite *test_suite(void)
{
    test_require_browsers();
    Suite *suite = suite_create("flamegraph");
    tcase_add_loop_test(test_case(suite, "browsers"), the_pages_work_in_a_browser, 0,
                        TEST_BROWSER_COUNT);
    return suite;
}
