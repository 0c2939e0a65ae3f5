/* The demo page, in a real browser. */
#include <signal.h>

#include "tests/web/client.h"

enum { FIB_29_CALLS = 1664079 };

static const char *first_line(char *text)
{
    text[strcspn(text, "\n")] = 0;
    return text;
}

static test_process *start_page(const char *scenario, const char *arguments)
{
    test_process *server =
        test_start("node '%s' '%s'", test_source_path("hosts/browser/demo/server.js"),
                   test_build_path("browser"));
    return test_start("node '%s' %s %s %s", test_source_path("tests/browser/page_scenarios.cjs"),
                      scenario, first_line(test_wait_for_out(server, "\n")), arguments);
}

static void expect_success(test_process *process)
{
    test_close_input(process);
    test_result result = test_finish(process);
    ck_assert_msg(result.status == 0, "%s%s", result.out, result.err);
}

static const char *address_of(test_process *collector)
{
    char *address = strstr(test_wait_for_err(collector, "\n"), "ws://");
    ck_assert_ptr_nonnull(address);
    address[strcspn(address, " \n")] = 0;
    return address;
}

/* Every function of the ray tracer, with its calls and each block's count. */
static char *counts_in(const char *trace)
{
    cJSON *report = test_report(trace);
    ck_assert(cJSON_IsTrue(json_member(report, "complete")));
    char *lines = "";
    for (cJSON *function = json_member(report, "functions")->child; function;
         function = function->next)
        if (strcmp(json_text(function, "module"), "raytracer.lua") == 0)
            lines = test_format(
                "%s%s %s %s\n", lines, json_text(function, "name"),
                (char *)test_keep(cJSON_Print(json_member(function, "calls"))),
                (char *)test_keep(cJSON_PrintUnformatted(json_member(function, "blocks"))));
    test_write_file("counts", lines);
    return test_run_ok("sort counts");
}

START_TEST(the_page_streams_the_same_counts_as_a_native_run)
{
    test_use_browser(_i);
    test_process *collector =
        test_start("blockpipe collect --listen ws://127.0.0.1:0/diagnostics -o page.nettrace");
    test_process *page = start_page("renderTwoFrames", address_of(collector));
    expect_success(collector);
    expect_success(page);

    test_write_file("native.lua", "local raytracer = dofile(...)\n"
                                  "for frame = 0, 1 do for row = 0, raytracer.height - 1 do\n"
                                  "  raytracer.render_row(frame, row)\n"
                                  "end end\n");
    test_run_ok("blockpipe collect -o native.nettrace -- blockpipe-lua native.lua '%s'",
                test_source_path("hosts/browser/demo/raytracer.lua"));
    const char *native = counts_in("native.nettrace");
    assert_contains(native, "raytracer.render_row 288 [");
    ck_assert_str_eq(counts_in("page.nettrace"), native);
}
END_TEST

START_TEST(serve_shows_the_page_s_source_and_saves_its_trace)
{
    served server =
        serve_start(test_format("--source-root '%s'", test_source_path("hosts/browser/demo")));
    expect_success(start_page("watchInServe",
                              test_format("%s,nosuspend '%s'", server.provider_url, server.url)));
    serve_stop(&server);
    cJSON *report = test_report("page.nettrace");
    ck_assert(cJSON_IsTrue(json_member(report, "complete")));
    ck_assert_uint_gt(json_number(report_function(report, "nearest"), "calls"), 0);
}
END_TEST

START_TEST(a_streaming_computation_that_never_yields_loses_samples_but_no_count)
{
    test_process *collector = test_start(
        "blockpipe collect --listen ws://127.0.0.1:0/diagnostics --buffersize 1 -o page.nettrace");
    test_process *page = start_page("neverYield", address_of(collector));
    expect_success(collector);
    expect_success(page);
    cJSON *report = test_report("page.nettrace");
    ck_assert(cJSON_IsTrue(json_member(report, "complete")));
    ck_assert_uint_eq(json_number(report_function(report, "fib"), "calls"), FIB_29_CALLS);
    ck_assert_uint_gt(json_number(report, "lost_events"), json_number(report, "sample_count"));
    size_t size = 0;
    test_read_file("page.nettrace", &size);
    ck_assert_uint_lt(size, 2 << 20);
}
END_TEST

START_TEST(the_in_page_client_s_download_opens_in_both_tools)
{
    test_use_browser(_i);
    expect_success(start_page("download", ""));
    cJSON *trace = report_function(test_report("page.nettrace"), "trace");
    ck_assert_uint_gt(json_number(trace, "calls"), 0);
    ck_assert_uint_gt(json_number(trace, "total_samples"), 0);
    test_run_ok("dotnet-trace convert --format speedscope page.nettrace");
    assert_contains(test_read_file("page.speedscope.json", NULL), "Sphere:distance");
}
END_TEST

START_TEST(recorded_samples_have_lines_and_the_runtime_s_name)
{
    expect_success(start_page("recordSamples", ""));
    assert_contains(test_run_ok("blockpipe report page.nettrace"), "(Lua 5.4");
    ck_assert_uint_gt(json_number(report_function(test_report("page.nettrace"), "trace"), "line"),
                      0);
}
END_TEST

START_TEST(an_idle_page_reconnects_and_answers)
{
    test_process *gone = test_start("blockpipe collect --listen ws://127.0.0.1:0/diagnostics");
    const char *address = address_of(gone);
    kill(gone->pid, SIGKILL);
    test_finish(gone);
    test_process *page = start_page("stayIdle", address);
    test_wait_for_out(page, "refused");
    test_run_ok("blockpipe collect --listen %s --duration 200ms -o idle.nettrace", address);
    expect_success(page);
    cJSON *report = test_report("idle.nettrace");
    ck_assert(cJSON_IsTrue(json_member(report, "complete")));
    ck_assert_uint_eq(json_number(report_function(report, "never_called"), "calls"), 0);
    ck_assert_uint_gt(json_number(report_function(report, "[host]"), "self_samples"), 0);
}
END_TEST

START_TEST(measures_nest_and_carry_lua_s_names)
{
    expect_success(start_page("measures", ""));
}
END_TEST

Suite *test_suite(void)
{
    test_require(test_file_exists(test_build_path("browser/package/native.wasm")),
                 "emscripten has not built the browser package");
    test_require_browsers();
    test_require_program("dotnet-trace");
    Suite *suite = suite_create("browser page");
    TCase *tests = test_case(suite, "browsers");
    tcase_add_loop_test(tests, the_page_streams_the_same_counts_as_a_native_run, 0,
                        TEST_BROWSER_COUNT);
    tcase_add_test(tests, serve_shows_the_page_s_source_and_saves_its_trace);
    tcase_add_test(tests, a_streaming_computation_that_never_yields_loses_samples_but_no_count);
    tcase_add_loop_test(tests, the_in_page_client_s_download_opens_in_both_tools, 0,
                        TEST_BROWSER_COUNT);
    tcase_add_test(tests, recorded_samples_have_lines_and_the_runtime_s_name);
    tcase_add_test(tests, an_idle_page_reconnects_and_answers);
    tcase_add_test(tests, measures_nest_and_carry_lua_s_names);
    return suite;
}
