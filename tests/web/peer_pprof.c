/* `go tool pprof` against the scrape routes. */
#include "tests/web/client.h"

static test_result scrape(const char *url)
{
    return test_run("env PPROF_TMPDIR=. go tool pprof -top '%s'", url);
}

START_TEST(pprof_scrapes_a_local_process)
{
    served server = serve_start("");
    test_process *worker = worker_start("");
    test_send(worker, "spin 100\n");
    const char *rest =
        test_format("127.0.0.1:%u/debug/pprof/profile?seconds=1&pid=%d", server.port, worker->pid);
    test_result result = scrape(test_format("http://%s&token=%s", rest, server.token));
    ck_assert_msg(result.status == 0, "%s", result.err);
    assert_contains(result.out, "Type: wall");
    assert_contains(result.out, "spin");

    result = scrape(test_format("http://%s", rest));
    ck_assert_int_ne(result.status, 0);
    assert_contains(result.err, "the access token is missing or wrong");
    serve_stop(&server);
}
END_TEST

START_TEST(pprof_scrapes_the_counts_of_a_connected_provider)
{
    served server = serve_start("");
    test_send(worker_start(server.provider_url), "spin 100\n");
    test_result result = scrape(
        test_format("http://blockpipe:%s@127.0.0.1:%u/debug/pprof/executions?seconds=1&peer=1",
                    server.token, server.port));
    ck_assert_msg(result.status == 0, "%s", result.err);
    assert_contains(result.out, "Type: executions");
    assert_contains(result.out, "spin");
    serve_stop(&server);
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("blockpipe-lua");
    test_require_program("go");
    Suite *suite = suite_create("pprof");
    TCase *tests = test_case(suite, "scrape");
    tcase_add_test(tests, pprof_scrapes_a_local_process);
    tcase_add_test(tests, pprof_scrapes_the_counts_of_a_connected_provider);
    return suite;
}
