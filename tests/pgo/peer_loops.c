/* Mono's interpreter against the JIT's own profile of the sample program. */
#include "tests/pgo/workloads.h"

static const char *samples;

START_TEST(every_count_equals_the_jits)
{
    cJSON *ours =
        record_blocks("mono.nettrace", "blockpipe-mono", test_format("'%s/Loops.dll'", samples));
    cJSON *theirs = test_report(test_format("%s/loops-blocks.nettrace", samples));
    size_t compared = 0;
    const cJSON *function;
    cJSON_ArrayForEach (function, json_member(ours, "functions")) {
        if (strcmp(json_text(function, "module"), "Loops") != 0)
            continue;
        const cJSON *expected = report_find_method(theirs, "Loops", json_number(function, "token"));
        if (!expected) {
            ck_assert_uint_eq(block_executions(function), 0);
            continue;
        }
        ck_assert_str_eq(json_text(function, "name"), json_text(expected, "name"));
        ck_assert_str_eq(block_counts(function), block_counts(expected));
        compared++;
    }
    ck_assert_uint_eq(compared, 15);
}
END_TEST

Suite *test_suite(void)
{
    samples = test_require_sample("pgo");
    Suite *suite = suite_create("pgo loops");
    tcase_add_test(workload_case(suite, "loops"), every_count_equals_the_jits);
    return suite;
}
