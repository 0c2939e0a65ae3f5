/* Programs of release 1.0, with today's library. Tests that loop run those built with that
 * release's headers, and then those built with today's. */
#include <blockpipe/provider.h>

#include "tests/support/test.h"

static const char *program(const char *name, int has_todays_headers)
{
    return test_build_path(
        test_format("tests/bin/%s-%s", name, has_todays_headers ? "now" : "1.0"));
}

static void assert_self_ms(const cJSON *report, const char *name, double expected)
{
    double actual = (double)json_number(report_function(report, name), "self_ns") / 1e6;
    ck_assert_double_eq_tol(actual, expected, 3);
}

START_TEST(an_old_host_records_what_it_did)
{
    ck_assert_str_eq(test_run_ok("%s", program("host", _i)), "warned\nBox.Outer took 5 ms\n");
    const cJSON *whole = test_report("whole.nettrace");
    const cJSON *outer = report_function(whole, "Box.Outer");
    const cJSON *loop = cJSON_GetArrayItem(json_member(outer, "blocks"), 1);
    ck_assert(cJSON_IsTrue(json_member(whole, "complete")));
    ck_assert_uint_eq(json_number(outer, "token"), 0x0600000A);
    ck_assert_uint_eq(json_number(outer, "calls"), 1);
    ck_assert_uint_eq(json_number(loop, "line"), 12);
    ck_assert_uint_eq(json_number(loop, "count"), 7);
    ck_assert_uint_eq(json_number(report_function(whole, "Box.Inner"), "calls"), 2);
    ck_assert(cJSON_IsNull(json_member(report_function(whole, "sleep"), "calls")));
    assert_self_ms(whole, "Box.Inner", 100);
    assert_self_ms(whole, "sleep", 70);
    assert_self_ms(whole, "[host]", 30);
    ck_assert_uint_eq(json_number(whole, "lost_events"), 10);

    const cJSON *region = test_report("region.nettrace");
    ck_assert_double_eq_tol((double)json_number(region, "sample_count"), 100, 2);
    ck_assert_uint_eq(json_number(report_function(region, "Box.Outer"), "calls"), 1);
}
END_TEST

START_TEST(no_member_has_moved_and_no_constant_changed)
{
    const char *old = test_run_ok("%s", program("layout", false));
    assert_contains(old, "bp_sampler.threshold 4 4\n");
    ck_assert_str_eq(test_run_ok("%s", program("layout", true)), old);
}
END_TEST

static void assert_calls_all_of(const char *name, const char *header)
{
    const char *used =
        test_run_ok("nm -D --undefined-only --without-symbol-versions %s", program(name, false));
    char *declared =
        test_run_ok("sed -n 's/^BP_API[^(]*[ *]\\(bp_[a-z_]*\\)(.*/\\1/p' '%s/%s'",
                    test_source_path("tests/compatibility/1.0/include/blockpipe"), header);
    assert_contains(declared, "bp_");
    for (char *function = strtok(declared, "\n"); function; function = strtok(NULL, "\n"))
        assert_contains(used, test_format(" %s\n", function));
}

START_TEST(the_old_host_calls_every_function)
{
    assert_calls_all_of("host", "provider.h");
    assert_calls_all_of("host", "dotnet.h");
}
END_TEST

#ifdef HAS_LUA
START_TEST(an_old_lua_application_records_what_it_did)
{
    assert_calls_all_of("lua_host", "lua.h");
    test_run_ok("%s", program("lua_host", _i));
    ck_assert_uint_eq(json_number(report_function(test_report("region.nettrace"), "step"), "calls"),
                      3);
}
END_TEST
#endif

START_TEST(the_header_has_the_projects_version)
{
    ck_assert_uint_eq(bp_version(), BP_VERSION);
    ck_assert_str_eq(test_format("%d.%d.%d", BP_VERSION_MAJOR, BP_VERSION_MINOR, BP_VERSION_PATCH),
                     BLOCKPIPE_VERSION);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("compatibility of programs");
    TCase *tests = test_case(suite, "programs");
    tcase_add_loop_test(tests, an_old_host_records_what_it_did, 0, 2);
    tcase_add_test(tests, no_member_has_moved_and_no_constant_changed);
    tcase_add_test(tests, the_old_host_calls_every_function);
#ifdef HAS_LUA
    tcase_add_loop_test(tests, an_old_lua_application_records_what_it_did, 0, 2);
#endif
    tcase_add_test(tests, the_header_has_the_projects_version);
    return suite;
}
