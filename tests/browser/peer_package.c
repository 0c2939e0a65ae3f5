/* The npm package, under Node.js. */
#include "tests/support/test.h"

enum { FIB_20_CALLS = 21891, FIB_29_CALLS = 1664079 };

static void run_scenario(const char *name)
{
    test_run_ok("node '%s' '%s' %s", test_source_path("tests/browser/node_scenarios.mjs"),
                test_build_path("browser/package"), name);
}

static cJSON *whole_report_of(const char *scenario)
{
    run_scenario(scenario);
    return complete_report("out.nettrace");
}

/* These make their own assertions. */
static const char *const checks[] = {"values",
                                     "errors",
                                     "measuresAfterErrors",
                                     "measuresAfterTailCalls",
                                     "measuresAfterYields",
                                     "measuresWithAFilter"};

START_TEST(the_script_s_assertions_hold)
{
    run_scenario(checks[_i]);
}
END_TEST

static const char *const recordings[] = {"startup", "attach", "region"};

START_TEST(a_recording_holds_exactly_what_ran_in_it)
{
    cJSON *fib = report_function(whole_report_of(recordings[_i]), "fib");
    ck_assert_uint_eq(json_number(fib, "calls"), FIB_20_CALLS);
    cJSON *blocks = json_member(fib, "blocks");
    ck_assert_uint_eq(json_number(cJSON_GetArrayItem(blocks, 1), "count"), FIB_20_CALLS / 2 + 1);
}
END_TEST

START_TEST(gauges_arrive_while_lua_is_idle)
{
    ck_assert_uint_gt(json_number(whole_report_of("idle"), "event_count"), 4);
    test_run_ok("tr -d '\\000' <out.nettrace | grep -q 'System.Runtime.*heap'");
}
END_TEST

START_TEST(allocations_are_told_from_what_stays_alive)
{
    cJSON *report = whole_report_of("allocations");
    cJSON *keep = report_function(report, "keep");
    cJSON *drop = report_function(report, "drop");
    ck_assert_double_eq_tol((double)json_number(keep, "total_live_bytes"), 20 << 20, 2 << 20);
    ck_assert_uint_ge(json_number(drop, "total_alloc_bytes"), 38 << 20);
    ck_assert_uint_le(json_number(drop, "total_live_bytes"), 1 << 20);
}
END_TEST

START_TEST(a_heap_snapshot_adds_up_to_lua_s_own_count)
{
    run_scenario("heap");
    cJSON *heap = test_json(test_run_ok("blockpipe heap out.nettrace --json"));
    ck_assert(cJSON_IsTrue(json_member(heap, "complete")));
    ck_assert_double_eq(json_member(heap, "bytes")->valuedouble,
                        test_json(test_read_file("count", NULL))->valuedouble);
    cJSON *largest = cJSON_GetArrayItem(json_member(heap, "types"), 0);
    ck_assert_str_eq(json_text(largest, "name"), "Point");
    ck_assert_uint_eq(json_number(largest, "objects"), 30000);
}
END_TEST

START_TEST(sampling_goes_on_with_a_clock_of_whole_milliseconds)
{
    cJSON *report = whole_report_of("coarseClock");
    cJSON *spin = report_function(report, "spin");
    assert_contains(test_keep(cJSON_PrintUnformatted(report)), "\"Lua\"");
    ck_assert_uint_eq(json_number(spin, "line"), 1);
    ck_assert_uint_ge(json_number(spin, "total_samples"), 250);
    ck_assert_uint_ge(json_number(spin, "total_ns"), 280000000);
    ck_assert_uint_gt(json_number(report_function(report, "fib"), "self_samples"),
                      json_number(spin, "self_samples"));
}
END_TEST

START_TEST(a_computation_that_never_yields_loses_samples_but_no_count)
{
    cJSON *report = whole_report_of("neverYields");
    ck_assert_uint_eq(json_number(report_function(report, "fib"), "calls"), FIB_29_CALLS);
    ck_assert_uint_gt(json_number(report, "lost_events"), json_number(report, "sample_count"));
    size_t size = 0;
    test_read_file("out.nettrace", &size);
    ck_assert_uint_lt(size, 2 << 20);
}
END_TEST

static test_result check_types(const char *statement)
{
    test_write_file("use.mts", test_format("import { createLua } from 'blockpipe-lua';\n"
                                           "const lua = await createLua();\n%s\n",
                                           statement));
    return test_run("'%s' --strict --module nodenext --target es2022 use.mts",
                    test_deps_path("typescript/node_modules/.bin/tsc"));
}

START_TEST(the_packed_package_installs_and_has_types)
{
    test_write_file("package.json", "{}");
    test_run_ok("npm pack --cache cache '%s' && "
                "npm install --cache cache --offline --no-audit ./blockpipe-lua-*.tgz",
                test_build_path("browser/package"));
    test_result typed = check_types("console.log(lua.run('return _VERSION')[0]);");
    ck_assert_msg(typed.status == 0, "%s", typed.out);
    ck_assert_str_eq(test_run_ok("node use.mjs"), "Lua 5.4\n");
    assert_contains(check_types("lua.collectCpuSamples({ durationSeconds: '1' });").out, "TS2322");
}
END_TEST

Suite *test_suite(void)
{
    test_require(test_file_exists(test_build_path("browser/package/native.wasm")),
                 "emscripten has not built the browser package");
    test_require(test_file_exists(test_deps_path("typescript")), "TypeScript is not installed");
    test_require_program("npm");
    Suite *suite = suite_create("browser package");
    TCase *tests = test_case(suite, "node");
    tcase_add_loop_test(tests, the_script_s_assertions_hold, 0, BP_COUNT_OF(checks));
    tcase_add_loop_test(tests, a_recording_holds_exactly_what_ran_in_it, 0,
                        BP_COUNT_OF(recordings));
    tcase_add_test(tests, gauges_arrive_while_lua_is_idle);
    tcase_add_test(tests, allocations_are_told_from_what_stays_alive);
    tcase_add_test(tests, a_heap_snapshot_adds_up_to_lua_s_own_count);
    tcase_add_test(tests, sampling_goes_on_with_a_clock_of_whole_milliseconds);
    tcase_add_test(tests, a_computation_that_never_yields_loses_samples_but_no_count);
    tcase_add_test(tests, the_packed_package_installs_and_has_types);
    return suite;
}
