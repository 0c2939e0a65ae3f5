/* The heap of .NET in a browser, as its page's collectGcDump recorded it. */
#include "tests/memory/checks.h"

static const char *sample;

START_TEST(it_opens_with_the_totals_that_dotnet_gcdump_finds)
{
    cJSON *heap = test_json(test_run_ok("blockpipe heap --json '%s'", sample));
    ck_assert_uint_eq(json_number(heap, "bytes"), 276032);
    ck_assert_uint_eq(
        type_number(heap, "System.Text.Encodings.Web.OptimizedInboxTextEncoder", "objects"), 2);
    assert_contains(json_text(heap, "incomplete_reason"), "all objects and references arrived");
}
END_TEST

Suite *test_suite(void)
{
    sample = test_require_sample("browser-traces/gcdump.nettrace");
    Suite *suite = suite_create("memory.browser_sample");
    tcase_add_test(test_case(suite, "sample"), it_opens_with_the_totals_that_dotnet_gcdump_finds);
    return suite;
}
