/* Real gunicorn and uvicorn under load, against the application's own clock. */
#include <stdlib.h>

#include "tests/python/pythons.h"

#define TRACE "service.nettrace"
#define GUNICORN "gunicorn --workers 3 --bind 127.0.0.1:0 --pythonpath $PROGRAMS "
#define UVICORN "uvicorn --port 0 --lifespan off --no-access-log --app-dir $PROGRAMS "
#define ADDRESS "http://127.0.0.1:"

/* Nothing of Blockpipe's is installed in that environment, or named in a variable. */
static test_process *start_server(const char *command, const char *until)
{
    use_python(PYTHON_3_14);
    unsetenv("PYTHONPATH");
    setenv("PATH", test_format("%s:%s", test_deps_path("python-services/bin"), getenv("PATH")), 1);
    test_process *server = test_start("env HOME=$PWD XDG_RUNTIME_DIR=$PWD %s", command);
    wait_until(strstr(test_run_ok("tr -d '\\n' < %s", server->out_path), until));
    return server;
}

static cJSON *load(test_process *server, const char *endpoints)
{
    const char *address = strstr(test_wait_for_err(server, ADDRESS), ADDRESS);
    long port = strtol(address + strlen(ADDRESS), NULL, 10);
    return test_json(test_run_ok("python $PROGRAMS/load.py %ld %s", port, endpoints));
}

static void assert_runs_as_timed(const cJSON *report, const cJSON *clock, const char *endpoint)
{
    uint64_t total_ns = figure_of(report, endpoint, "total_ns");
    assert_near(total_ns, json_number(clock, endpoint), 0.1);
    ck_assert_uint_lt(figure_of(report, endpoint, "total_waiting_ns"), total_ns / 10);
}

static cJSON *assert_endpoints_are_timed(const cJSON *clock, const char *waiter, const char *key)
{
    cJSON *report = complete_report(TRACE);
    assert_runs_as_timed(report, clock, "compute");
    assert_runs_as_timed(report, clock, "native");
    assert_near(figure_of(report, waiter, key), json_number(clock, waiter), 0.1);
    ck_assert_uint_gt(figure_of(report, "numpy.svd_f", "self_ns"),
                      json_number(clock, "native") / 2);
    const char *text = test_run_ok("blockpipe report " TRACE " --sort running -n 2");
    assert_contains(text, "compute");
    assert_contains(text, "numpy.svd_f");
    return report;
}

START_TEST(gunicorn_with_three_workers_is_recorded_whole)
{
    test_process *server =
        start_server("blockpipe run -- " GUNICORN "'service:marked_wsgi()'", "loadedloadedloaded");
    test_process *collector = attach(server, "--children -o " TRACE);
    wait_until(strtol(test_run_ok("grep -c '^Recording' %s", collector->err_path), NULL, 10) == 4);
    cJSON *clock = load(server, "compute block native");
    detach(collector);
    cJSON *report = assert_endpoints_are_timed(clock, "block", "total_waiting_ns");
    ck_assert_uint_eq(calls_of(report, "compute"), 20);
    ck_assert_uint_eq(json_number(report, "frame_count"), 60);
    assert_contains(test_run_ok("blockpipe report " TRACE " --slowest 1"), "GET /");
}
END_TEST

START_TEST(a_gunicorn_that_was_never_prepared_is_loaded_into)
{
    test_process *server = start_server(GUNICORN "service:wsgi", "loadedloadedloaded");
    test_process *collector = attach(server, "--inject --children -o " TRACE);
    wait_until(strtol(test_run_ok("grep -c '^Recording' %s", collector->err_path), NULL, 10) == 4);
    cJSON *clock = load(server, "compute block native");
    detach(collector);
    assert_endpoints_are_timed(clock, "block", "total_waiting_ns");
    assert_lacks(test_read_file(server->err_path, NULL), "Traceback");
}
END_TEST

START_TEST(the_requests_of_a_gevent_worker_are_kept_apart)
{
    test_process *server = start_server("blockpipe run -- " GUNICORN
                                        "--workers 1 --worker-class gevent 'service:marked_wsgi()'",
                                        "loaded");
    test_process *collector = attach(server, "--children --counts none -o " TRACE);
    wait_until(strtol(test_run_ok("grep -c '^Recording' %s", collector->err_path), NULL, 10) == 2);
    cJSON *clock = load(server, "block");
    detach(collector);
    cJSON *report = complete_report(TRACE);
    ck_assert_uint_eq(json_number(report, "frame_count"), 20);
    assert_near(json_number(report, "frame_ns"), json_number(clock, "block"), 0.1);
}
END_TEST

START_TEST(uvicorn_shows_what_its_requests_await)
{
    test_process *server =
        start_server("blockpipe run -- " UVICORN "--factory service:marked_asgi", "loaded");
    test_process *collector = attach(server, "-o " TRACE);
    cJSON *clock = load(server, "compute wait native");
    detach(collector);
    cJSON *report = assert_endpoints_are_timed(clock, "wait", "total_await_ns");
    ck_assert_uint_eq(json_number(report, "frame_count"), 60);
}
END_TEST

Suite *test_suite(void)
{
    require_pythons();
    test_require(test_file_exists(test_deps_path("python-services/bin/gunicorn")),
                 "gunicorn is not installed");
    Suite *suite = suite_create("python.services");
    TCase *gunicorn = test_case(suite, "gunicorn");
    tcase_add_test(gunicorn, gunicorn_with_three_workers_is_recorded_whole);
    tcase_add_test(gunicorn, a_gunicorn_that_was_never_prepared_is_loaded_into);
    tcase_add_test(gunicorn, the_requests_of_a_gevent_worker_are_kept_apart);
    tcase_add_test(test_case(suite, "uvicorn"), uvicorn_shows_what_its_requests_await);
    return suite;
}
