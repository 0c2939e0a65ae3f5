/* Programs of each release, with today's library. Tests that loop run those built with their
 * release's headers, and then those built with today's. */
#include <blockpipe/provider.h>

#include "tests/support/test.h"

static const char *program(const char *name, int has_todays_headers)
{
    return test_build_path(test_format("tests/bin/%s%s", name, has_todays_headers ? "-now" : ""));
}

static void assert_self_ms(const cJSON *report, const char *name, double expected)
{
    double actual = (double)json_number(report_function(report, name), "self_ns") / 1e6;
    ck_assert_double_eq_tol(actual, expected, 3);
}

START_TEST(an_old_host_records_what_it_did)
{
    ck_assert_str_eq(test_run_ok("%s", program("host-1.0", _i)), "warned\nBox.Outer took 5 ms\n");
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

START_TEST(an_old_host_reports_memory_labels_and_branches)
{
    const char *host = program("host-1.1", _i);
    test_run_ok("BLOCKPIPE_OUTPUT=whole.nettrace BLOCKPIPE_MEMORY=1 %s", host);
    const cJSON *whole = test_report("whole.nettrace");
    const cJSON *choose = report_function(whole, "choose");
    assert_self_ms(whole, "choose", 100);
    ck_assert_uint_eq(json_number(choose, "self_compiled_ns"), 100000000);
    ck_assert_uint_eq(json_number(choose, "self_alloc_bytes"), 128 << 20);
    ck_assert_uint_eq(json_number(choose, "self_live_bytes"), 64 << 20);
    ck_assert_uint_eq(json_number(choose, "self_exceptions"), 3);
    ck_assert_uint_eq(json_number(whole, "pause_ns"), 7000000);
    ck_assert_uint_eq(json_number(whole, "frame_ns"), 110000000);
    ck_assert_uint_eq(json_number(json_member(whole, "losses"), "torn_samples"), 10);
    test_write_file("choose.txt", "1\n2\n3\n4\n5\n");
    const char *coverage = "blockpipe coverage whole.nettrace --path-map /old=$PWD";
    ck_assert_str_eq(test_run_ok("%s --tests-of choose.txt:3", coverage), "first test\n");
    test_run_ok("%s -o out.info", coverage);
    assert_contains(test_read_file("out.info", NULL), "DA:2,2\nDA:3,2\nDA:4,1\nDA:5,0\n");
    assert_contains(test_read_file("out.info", NULL), "BRF:2\nBRH:1\n");

    const cJSON *heap = test_json(test_run_ok("blockpipe heap --json -- %s heap", host));
    ck_assert_uint_eq(json_number(heap, "objects"), 3);
    ck_assert_uint_eq(json_number(json_member(heap, "types")->child, "retained_bytes"), 123);
    ck_assert(cJSON_IsFalse(json_member(heap, "complete")));
}
END_TEST

START_TEST(no_member_has_moved_and_no_constant_changed)
{
    static const char *const layouts[][2] = {{"layout-1.0", "bp_sampler.threshold 4 4\n"},
                                             {"layout-1.1", "bp_edge.kind 8 4\n"}};
    const char *old = test_run_ok("%s", program(layouts[_i][0], false));
    assert_contains(old, layouts[_i][1]);
    ck_assert_str_eq(test_run_ok("%s", program(layouts[_i][0], true)), old);
}
END_TEST

static void assert_calls_all_of(const char *programs, const char *release, const char *headers)
{
    const char *used = test_run_ok("cd '%s' && nm -D --undefined-only --without-symbol-versions %s",
                                   test_build_path("tests/bin"), programs);
    char *declared = test_run_ok(
        "cd '%s/%s/include/blockpipe' && sed -n 's/^BP_API[^(]*[ *]\\(bp_[a-z_]*\\)(.*/\\1/p' %s",
        test_source_path("tests/compatibility"), release, headers);
    assert_contains(declared, "bp_");
    for (char *function = strtok(declared, "\n"); function; function = strtok(NULL, "\n"))
        assert_contains(used, test_format(" %s\n", function));
}

START_TEST(the_old_hosts_call_every_function)
{
    assert_calls_all_of("host-1.0", "1.0", "provider.h dotnet.h");
    assert_calls_all_of("host-1.0 host-1.1", "1.1", "provider.h dotnet.h memory.h observer.h");
}
END_TEST

#ifdef HAS_LUA
START_TEST(an_old_lua_application_records_what_it_did)
{
    assert_calls_all_of("lua_host-1.0", "1.0", "lua.h");
    assert_calls_all_of("lua_host-1.0", "1.1", "lua.h");
    test_run_ok("%s", program("lua_host-1.0", _i));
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
    tcase_add_loop_test(tests, an_old_host_reports_memory_labels_and_branches, 0, 2);
    tcase_add_loop_test(tests, no_member_has_moved_and_no_constant_changed, 0, 2);
    tcase_add_test(tests, the_old_hosts_call_every_function);
#ifdef HAS_LUA
    tcase_add_loop_test(tests, an_old_lua_application_records_what_it_did, 0, 2);
#endif
    tcase_add_test(tests, the_header_has_the_projects_version);
    return suite;
}
