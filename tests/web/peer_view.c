/* The web view in headless Chromium. drive_view.cjs does the clicking. */
#include "tests/web/client.h"

static test_process *start_browser(const char *scenario, const served *server, int pid)
{
    return test_start("node '%s' %s '%s' %d", test_source_path("tests/web/drive_view.cjs"),
                      scenario, server->url, pid);
}

static void expect_success(test_process *browser)
{
    test_result result = test_finish(browser);
    ck_assert_msg(result.status == 0, "%.1500s", result.err);
}

START_TEST(from_attach_to_download)
{
    served server = serve_start("");
    test_process *worker = worker_start("");
    test_process *browser = start_browser("live", &server, worker->pid);
    test_wait_for_out(browser, "attached");
    worker_do(worker, "work 1000");
    test_wait_for_out(browser, "saw the first counts");
    worker_do(worker, "spin 0.3");
    worker_do(worker, "work 2000");
    test_wait_for_out(browser, "downloaded");
    serve_stop(&server);
    expect_success(browser);

    cJSON *report = test_report("saved.nettrace");
    ck_assert(cJSON_IsTrue(json_member(report, "complete")));
    ck_assert_uint_eq(json_number(report_function(report, "step"), "calls"), 3000);
    test_run_ok("blockpipe export saved.nettrace --format folded -o - | cmp - saved.folded");
}
END_TEST

START_TEST(files_open_by_operand_picker_and_drop)
{
    test_run_ok(
        "cp '%s' . && echo work 100 | BLOCKPIPE_OUTPUT=run.nettrace blockpipe-lua worker.lua",
        test_source_path("tests/web/worker.lua"));
    served server = serve_start("run.nettrace");
    expect_success(start_browser("files", &server, 0));
    serve_stop(&server);
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("blockpipe-lua");
    test_require_chromium();
    Suite *suite = suite_create("view");
    TCase *tests = test_case(suite, "view");
    tcase_add_test(tests, from_attach_to_download);
    tcase_add_test(tests, files_open_by_operand_picker_and_drop);
    return suite;
}
