/* The `ws` package at each end of a WebSocket, and Node's TLS in front of the Pyroscope mock. */
#include <stdlib.h>

#include "tests/web/client.h"
#include "tests/web/pyroscope_mock.h"

static test_process *start_relay(const char *arguments)
{
    test_process *relay =
        test_start("env NODE_PATH='%s' node '%s' %s", test_deps_path("ws/node_modules"),
                   test_source_path("tests/web/relay.cjs"), arguments);
    test_wait_for_out(relay, "\n");
    return relay;
}

static unsigned port_of(test_process *relay)
{
    return (unsigned)strtoul(test_wait_for_out(relay, "\n"), NULL, 10);
}

START_TEST(collect_takes_fragments_and_pings_from_the_ws_client)
{
    test_process *collect =
        test_start("blockpipe collect --listen ws://127.0.0.1:0/diagnostics -o out.nettrace");
    char *url = strstr(test_wait_for_err(collect, "/diagnostics"), "ws://");
    url[strcspn(url, " \n")] = 0;
    test_process *relay = start_relay(test_format("client %s relay.sock", url));
    test_process *worker = worker_start("./relay.sock");
    worker_do(worker, "work 100000");
    test_close_input(worker);
    ck_assert_int_eq(test_finish(collect).status, 0);
    ck_assert_uint_eq(calls_of(complete_report("out.nettrace"), "step"), 100000);
    assert_contains(test_wait_for_out(relay, "closed 1000"), "pong mid-message");
}
END_TEST

START_TEST(an_early_close_keeps_what_arrived)
{
    served server = serve_start("--auto-attach");
    test_process *relay = start_relay(test_format("client %s relay.sock", server.provider_url));
    test_process *worker = worker_start("./relay.sock");
    worker_do(worker, "work 321");
    wait_until(strstr(serve_ask(&server, "GET /api/view?recording=1").body, "\"calls\":321,"));
    test_send(relay, "close\n");
    serve_wait_for_state(&server, 1, "finished");
    cJSON *view = serve_json(&server, "GET /api/view?recording=1");
    ck_assert(cJSON_IsString(json_member(view, "cut_reason")));
    ck_assert_uint_eq(json_number(report_function(view, "step"), "calls"), 321);

    assert_contains(serve_ask(&server, "GET /api/state").body, "http://localhost:3000");
    serve_json(&server, "POST /api/attach?peer=1");
    serve_wait_for_state(&server, 2, "recording");
    serve_stop(&server);
}
END_TEST

START_TEST(an_oversized_message_gets_its_close_code)
{
    served server = serve_start("");
    test_process *sender = start_relay(test_format("send %s 16777217", server.provider_url));
    test_wait_for_out(sender, "closed 1009 send messages of at most 16 MiB");
    worker_start(server.provider_url);
    ck_assert_int_eq(serve_peer_count(&server), 1);
    serve_stop(&server);
}
END_TEST

/* The relay does what dotnet-dsrouter does. The provider retries until the tool is there. */
START_TEST(dotnet_trace_records_through_the_ws_server)
{
    test_process *relay = start_relay("server tool.sock");
    test_process *tool = test_start(
        "dotnet-trace collect --diagnostic-port \"$PWD/tool.sock\" -o out.nettrace --providers "
        "Blockpipe,Microsoft-DotNETCore-SampleProfiler");
    wait_until(test_file_exists("tool.sock"));
    test_process *worker =
        worker_start(test_format("ws://127.0.0.1:%u/diagnostics", port_of(relay)));
    worker_do(worker, "work 100000");
    test_close_input(worker);
    test_finish(tool);
    ck_assert_uint_eq(calls_of(complete_report("out.nettrace"), "step"), 100000);
    const char *log = test_wait_for_out(relay, "closed 1000");
    assert_contains(log, "pong mid-message");
    assert_lacks(log, "fault");
}
END_TEST

START_TEST(push_speaks_https_and_checks_the_certificate)
{
    pyroscope_mock *mock = mock_start();
    test_run_ok("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 "
                "-subj /CN=mock -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem");
    const char *command = test_format(
        "blockpipe collect --push https://127.0.0.1:%u -- blockpipe-lua -e 'for _ = 1, 1e6 do end'",
        port_of(start_relay(test_format("tls %u", mock->port))));
    test_result distrustful = test_run("%s", command);
    ck_assert_int_eq(distrustful.status, 1);
    assert_contains(distrustful.err, "certificate");
    ck_assert_uint_eq(mock->requests, 0);

    test_run_ok("SSL_CERT_FILE=cert.pem BLOCKPIPE_PUSH_TOKEN=secret %s", command);
    mock_stop(mock);
    ck_assert_uint_ge(mock_total(mock, "executions"), 1000000);
    assert_contains(mock->stored[0].head, "Authorization: Bearer secret\r\n");
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("blockpipe-lua");
    test_require_program("node");
    test_require_program("openssl");
    test_require_program("dotnet-trace");
    test_require(test_file_exists(test_deps_path("ws/node_modules/ws")),
                 "the ws package is missing");
    Suite *suite = suite_create("node");
    TCase *tests = test_case(suite, "ws");
    tcase_add_test(tests, collect_takes_fragments_and_pings_from_the_ws_client);
    tcase_add_test(tests, an_early_close_keeps_what_arrived);
    tcase_add_test(tests, an_oversized_message_gets_its_close_code);
    tcase_add_test(tests, dotnet_trace_records_through_the_ws_server);
    tcase_add_test(test_case(suite, "tls"), push_speaks_https_and_checks_the_certificate);
    return suite;
}
