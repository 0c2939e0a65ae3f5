#include "tests/export/readers.h"
#include "tests/support/test.h"

static const char *const NAMES[] = {"net10-threads", "net10-killed", "only_managed_samples",
                                    "synthetic-v6"};
static const char *folder;

START_TEST(readers_have_the_totals_of_real_traces)
{
    const char *path = test_format("%s/%s.nettrace", folder, NAMES[_i]);
    assert_pprof_agrees(path);
    assert_speedscope_agrees(path);
}
END_TEST

Suite *test_suite(void)
{
    folder = test_require_sample("traces");
    require_readers();
    Suite *suite = suite_create("samples");
    tcase_add_loop_test(test_case(suite, "readers"), readers_have_the_totals_of_real_traces, 0,
                        BP_COUNT_OF(NAMES));
    return suite;
}
