/* `blockpipe serve` and `collect --listen ws://` with real interpreters. */
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/web/client.h"
#include "tests/web/pprof_reader.h"

static const char *const guarded_requests[] = {
    "GET /",
    "GET /api/state",
    "GET /api/processes",
    "GET /api/view?recording=1",
    "GET /api/function?recording=1",
    "GET /api/heap?recording=1",
    "GET /api/download?recording=1",
    "GET /debug/pprof/profile?seconds=1",
    "GET /debug/pprof/executions?seconds=1",
    "GET /debug/pprof/heap?seconds=1",
    "GET /debug/pprof/allocs?seconds=1",
    "POST /api/attach",
    "POST /api/open",
    "POST /api/stop?recording=1",
    "POST /api/discard?recording=1",
    "POST /api/restore?recording=1",
};

static int status_with(const served *server, const char *request, const char *headers)
{
    return client_exchange(server->port, test_format("%s HTTP/1.1\r\n%s\r\n", request, headers))
        .status;
}

static uint64_t attach(const served *server, const char *target)
{
    uint64_t id = json_number(serve_json(server, test_format("POST /api/attach?%s", target)), "id");
    serve_wait_for_state(server, id, "recording");
    return id;
}

static cJSON *download_report(const served *server, unsigned id)
{
    serve_wait_for_state(server, id, "finished");
    client_response trace = serve_ask(server, test_format("GET /api/download?recording=%u", id));
    test_write_bytes("download.nettrace", trace.body, trace.size);
    return test_report("download.nettrace");
}

/* What the view says of a function, or NULL if it does not have it yet. */
static cJSON *viewed_function(const served *server, const char *query, const char *name)
{
    client_response view = serve_ask(server, test_format("GET /api/view?%s", query));
    return view.status == 200 ? report_find_function(test_json(view.body), name) : NULL;
}

static uint64_t viewed_calls(const served *server, const char *name)
{
    cJSON *function = viewed_function(server, "recording=1", name);
    return function ? json_number(function, "calls") : 0;
}

static void record_to_file(const char *commands)
{
    test_run_ok("cp '%s' . && printf '%s' | BLOCKPIPE_OUTPUT=run.nettrace blockpipe-lua worker.lua",
                test_source_path("tests/web/worker.lua"), commands);
}

/* A provider's threads have a table of their own. */
static size_t descriptor_count(pid_t pid)
{
    glob_t found = {0};
    glob(test_format("/proc/%d/task/*/fd/*", pid), 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

START_TEST(every_route_but_the_assets_needs_the_token_and_its_own_origin)
{
    served server = serve_start("");
    const char *bearer = test_format("Authorization: Bearer %s\r\n", server.token);
    for (size_t index = 0; index < BP_COUNT_OF(guarded_requests); index++) {
        const char *request = guarded_requests[index];
        ck_assert_int_eq(status_with(&server, request, "Host: localhost\r\n"), 401);
        ck_assert_int_eq(status_with(&server, request, test_format("Host: a.test\r\n%s", bearer)),
                         403);
        const char *foreign = "Host: localhost\r\nOrigin: http://localhost:1\r\n";
        ck_assert_int_eq(status_with(&server, request, test_format("%s%s", foreign, bearer)), 403);
    }
    ck_assert_int_eq(status_with(&server, "GET /assets/web/page/main.js", "Host: localhost\r\n"),
                     200);
    ck_assert_int_eq(serve_ask(&server, "GET /assets/../worker.lua").status, 404);
    ck_assert_int_eq(serve_ask(&server, "GET /api/discard?recording=1").status, 405);
    assert_contains(serve_ask(&server, "GET /").head, "default-src 'none'");
    test_wait_for_err(server.process, "from http://localhost:1 for localhost: this Origin");
    serve_stop(&server);
}
END_TEST

START_TEST(flags_admit_an_origin_and_a_host_and_fix_the_token)
{
    const char *page = "Host: box.test\r\nOrigin: https://app.test\r\n" UPGRADE_HEADERS;
    const char *other = "Host: box.test\r\nOrigin: https://other.test\r\n" UPGRADE_HEADERS;
    test_write_file("token", "a-token-of-ones-own\n");
    served server =
        serve_start("--allow-origin https://app.test --allow-host box.test --token-file token");
    ck_assert_str_eq(server.token, "a-token-of-ones-own");
    ck_assert_int_eq(status_with(&server, "GET /diagnostics", page), 101);
    ck_assert_int_eq(status_with(&server, "GET /diagnostics", other), 403);
    ck_assert_int_eq(status_with(&server, "GET /api/state", page), 401);
    assert_one_line_error(test_run("blockpipe serve --port %u", server.port), 1, "is in use");
    serve_stop(&server);

    test_write_file("token", "short\n");
    assert_one_line_error(test_run("blockpipe serve --port 0 --token-file token"), 1, "16 to 256");
    assert_one_line_error(test_run("blockpipe serve --allow-origin app.test"), 2, "is no origin");
    assert_one_line_error(test_run("blockpipe serve --port 0 absent"), 1, "cannot open absent");
    assert_one_line_error(test_run("blockpipe serve --port 0 token"), 1, "token");
}
END_TEST

START_TEST(a_local_process_is_listed_watched_and_downloaded)
{
    served server = serve_start("");
    test_process *worker = worker_start("");
    assert_contains(serve_ask(&server, "GET /api/processes").body,
                    test_format("\"pid\":%d,", worker->pid));
    attach(&server, test_format("pid=%d", worker->pid));
    worker_do(worker, "work 1000");
    wait_until(viewed_calls(&server, "step") == 1000);
    worker_do(worker, "work 234");
    serve_json(&server, "POST /api/stop?recording=1");
    cJSON *report = download_report(&server, 1);
    ck_assert(cJSON_IsTrue(json_member(report, "complete")));
    ck_assert_uint_eq(json_number(report_function(report, "step"), "calls"), 1234);
    assert_contains(serve_ask(&server, "GET /api/download?recording=1&format=lcov").body,
                    "DA:4,308");
    ck_assert_int_eq(serve_ask(&server, "GET /api/download?recording=1&format=x").status, 400);

    serve_json(&server, "POST /api/discard?recording=1");
    ck_assert_int_eq(serve_ask(&server, "GET /api/view?recording=1").status, 404);
    client_response refusal = serve_ask(&server, test_format("POST /api/attach?pid=%d", getpid()));
    ck_assert_int_eq(refusal.status, 404);
    serve_stop(&server);
}
END_TEST

START_TEST(a_provider_that_vanishes_disturbs_no_other)
{
    served server = serve_start("--auto-attach");
    test_process *doomed = worker_start(server.provider_url);
    test_process *survivor = worker_start(server.provider_url);
    worker_do(doomed, "work 10");
    wait_until(viewed_calls(&server, "step") == 10);
    kill(doomed->pid, SIGKILL);
    cJSON *cut = download_report(&server, 1);
    ck_assert(cJSON_IsFalse(json_member(cut, "complete")));
    ck_assert_uint_eq(json_number(report_function(cut, "step"), "calls"), 10);

    worker_do(survivor, "work 77");
    test_close_input(survivor);
    cJSON *whole = download_report(&server, 2);
    ck_assert(cJSON_IsTrue(json_member(whole, "complete")));
    ck_assert_uint_eq(json_number(report_function(whole, "step"), "calls"), 77);
    ck_assert(cJSON_IsNull(json_member(serve_recording(&server, 2), "message")));
    serve_stop(&server);
}
END_TEST

START_TEST(a_provider_reconnects_to_the_next_listener)
{
    served server = serve_start("");
    test_process *worker = worker_start(server.provider_url);
    ck_assert_int_eq(serve_peer_count(&server), 1);
    attach(&server, "peer=1");
    serve_stop(&server);
    worker_do(worker, "work 5");

    test_process *collect =
        test_start("blockpipe collect --listen %s -o out.nettrace", server.provider_url);
    test_wait_for_err(collect, "Recording");
    worker_do(worker, "work 40");
    test_close_input(worker);
    ck_assert_int_eq(test_finish(collect).status, 0);
    ck_assert_uint_eq(json_number(report_function(test_report("out.nettrace"), "step"), "calls"),
                      40);
}
END_TEST

START_TEST(the_server_s_count_mode_is_the_default_of_its_recordings)
{
    served server = serve_start("--counts calls");
    test_process *worker = worker_start("");
    serve_json(&server, test_format("POST /api/attach?pid=%d", worker->pid));
    serve_wait_for_state(&server, 1, "recording");
    test_close_input(worker);
    serve_wait_for_state(&server, 1, "finished");
    cJSON *view = serve_json(&server, "GET /api/view?recording=1");
    ck_assert(cJSON_IsNumber(json_member(view, "calls")) &&
              cJSON_IsNull(json_member(view, "blocks")));
    serve_stop(&server);
}
END_TEST

START_TEST(a_recording_stops_at_its_size_limit)
{
    served server = serve_start("--max-size 4K");
    test_process *worker = worker_start("");
    serve_json(&server, test_format("POST /api/attach?pid=%d&interval=100us", worker->pid));
    test_send(worker, "spin 100\n");
    serve_wait_for_state(&server, 1, "finished");
    assert_contains(json_text(serve_recording(&server, 1), "message"), "--max-size");
    ck_assert_uint_le(json_number(serve_recording(&server, 1), "bytes"), 2 * 4096);
    ck_assert_int_eq(client_receive(serve_send(&server, "POST /api/open", NULL, 5000)).status, 413);
    serve_stop(&server);
}
END_TEST

START_TEST(all_recordings_share_one_limit_and_a_discard_frees_room)
{
    static const char filler[40000];
    served server = serve_start("--max-total-size 64K");
    ck_assert_int_eq(
        client_receive(serve_send(&server, "POST /api/open", filler, sizeof filler)).status, 200);
    test_process *worker = worker_start("");
    const char *request = test_format("POST /api/attach?pid=%d&interval=100us", worker->pid);
    serve_json(&server, request);
    test_send(worker, "spin 100\n");
    serve_wait_for_state(&server, 2, "finished");
    assert_contains(json_text(serve_recording(&server, 2), "message"), "--max-total-size");
    ck_assert_uint_le(json_number(serve_recording(&server, 2), "bytes") + sizeof filler, 128 << 10);

    client_response refusal = serve_ask(&server, request);
    ck_assert_int_eq(refusal.status, 507);
    assert_contains(refusal.body, "discard some");
    serve_json(&server, "POST /api/discard?recording=2");
    serve_json(&server, request);
    serve_stop(&server);
}
END_TEST

static int count_listed(const served *server, const char *list)
{
    return cJSON_GetArraySize(json_member(serve_json(server, "GET /api/state"), list));
}

START_TEST(a_discard_can_be_undone_until_its_room_is_needed)
{
    static const char filler[60000];
    served server = serve_start("--max-total-size 100K");
    test_process *worker = worker_start("");
    attach(&server, test_format("pid=%d&interval=1s", worker->pid));
    worker_do(worker, "work 12");
    serve_json(&server, "POST /api/discard?recording=1");
    ck_assert_int_eq(count_listed(&server, "recordings"), 0);
    ck_assert_int_eq(count_listed(&server, "discarded"), 1);
    serve_json(&server, "POST /api/restore?recording=1");
    ck_assert_uint_eq(calls_of(download_report(&server, 1), "step"), 12);

    client_receive(serve_send(&server, "POST /api/open", filler, sizeof filler));
    serve_json(&server, "POST /api/discard?recording=2");
    ck_assert(!cJSON_HasObjectItem(serve_json(&server, "GET /api/view?recording=1&base=2"),
                                   "base_whole"));
    ck_assert_int_eq(
        client_receive(serve_send(&server, "POST /api/open", filler, sizeof filler)).status, 200);
    ck_assert_int_eq(serve_ask(&server, "POST /api/restore?recording=2").status, 404);
    ck_assert_int_eq(count_listed(&server, "recordings"), 2);
    serve_stop(&server);
}
END_TEST

START_TEST(a_folder_keeps_recordings_across_a_restart_and_a_crash)
{
    served server = serve_start("--folder kept");
    test_process *worker = worker_start("");
    const char *target = test_format("pid=%d", worker->pid);
    attach(&server, target);
    attach(&server, target);
    worker_do(worker, "work 34");
    wait_until(viewed_calls(&server, "step") == 34);
    serve_json(&server, "POST /api/discard?recording=2");
    assert_one_line_error(test_run("blockpipe serve --port 0 --folder kept"), 1, "another server");
    kill(server.process->pid, SIGKILL);
    test_finish(server.process);

    server = serve_start("--folder kept");
    ck_assert_int_eq(count_listed(&server, "discarded"), 1);
    assert_contains(json_text(serve_recording(&server, 1), "title"), "worker.lua");
    ck_assert_uint_eq(viewed_calls(&server, "step"), 34);
    ck_assert_uint_eq(attach(&server, target), 3);
    serve_stop(&server);
    ck_assert_str_eq(test_run_ok("ls kept"), "1.about\n1.nettrace\n3.about\n3.nettrace\n");

    server = serve_start("--folder kept");
    assert_contains(json_text(serve_recording(&server, 3), "message"), "the server stopped");
    serve_stop(&server);
}
END_TEST

START_TEST(a_download_in_the_middle_leaves_the_recording_whole)
{
    served server = serve_start("--auto-attach");
    test_process *worker = worker_start(server.provider_url);
    worker_do(worker, "work 10");
    wait_until(viewed_calls(&server, "step") == 10);
    client_response early = serve_ask(&server, "GET /api/download?recording=1");
    worker_do(worker, "work 5");
    test_close_input(worker);
    cJSON *report = download_report(&server, 1);
    ck_assert_uint_eq(json_number(report_function(report, "step"), "calls"), 15);
    ck_assert_uint_gt(early.size, 0);
    ck_assert_mem_eq(test_read_file("download.nettrace", NULL), early.body, early.size);
    serve_stop(&server);
}
END_TEST

START_TEST(a_provider_s_long_command_does_not_swell_the_page_s_list)
{
    served server = serve_start("--auto-attach");
    test_write_file("wait.lua", "io.read()");
    test_start("env DOTNET_DiagnosticPorts=%s blockpipe-lua wait.lua %020000d", server.provider_url,
               0);
    serve_wait_for_state(&server, 1, "recording");
    client_response state = serve_ask(&server, "GET /api/state");
    assert_contains(state.body, "wait.lua 000");
    ck_assert_uint_lt(state.size, 3000);
    serve_stop(&server);
}
END_TEST

START_TEST(top_shows_a_provider_that_connects)
{
    test_process *top = test_start("blockpipe top --listen ws://127.0.0.1:0/here --refresh 100ms");
    char *address = strstr(test_wait_for_err(top, "/here"), "ws://");
    address[strcspn(address, " \n")] = 0;
    test_process *worker = worker_start(address);
    worker_do(worker, "spin 0.2");
    test_wait_for_out(top, "spin");
    test_close_input(worker);
    ck_assert_int_eq(test_finish(top).status, 0);
}
END_TEST

static cJSON *source_of_step(const char *arguments)
{
    served server = serve_start(test_format("run.nettrace %s", arguments));
    cJSON *step = viewed_function(&server, "recording=1", "step");
    const char *request = test_format(
        "GET /api/function?recording=1&name=step&hash=%s&line=2&path=", json_text(step, "hash"));
    cJSON *source = serve_json(&server, test_format("%s%s", request, json_text(step, "path")));
    client_response unnamed = serve_ask(&server, test_format("%sroot/secret", request));
    assert_contains(unnamed.body, "not in this selection");
    assert_lacks(unnamed.body, "hidden");
    const char *place = test_format("%s%s", strchr(request, '?'), json_text(step, "path"));
    cJSON *view = serve_json(&server, test_format("GET /api/view%s", place));
    ck_assert(cJSON_Compare(json_member(view, "detail"), source, true));
    serve_stop(&server);
    return source;
}

START_TEST(source_is_read_only_under_the_root)
{
    record_to_file("work 100\\n");
    test_run_ok("mkdir root && echo hidden > root/secret && ln -s ../worker.lua root/worker.lua");
    cJSON *line = cJSON_GetArrayItem(json_member(source_of_step(""), "lines"), 3);
    ck_assert_str_eq(json_text(line, "text"), "    return \"fourth\"");
    ck_assert_uint_eq(json_number(line, "count"), 25);

    cJSON *confined = source_of_step("--source-root root");
    const char *text = test_keep(cJSON_PrintUnformatted(confined));
    assert_contains(json_text(confined, "note"), "--source-root");
    assert_contains(text, "\"count\":25");
    assert_lacks(text, "fourth");
}
END_TEST

START_TEST(an_export_follows_no_link_out_of_the_root)
{
    record_to_file("work 100\\n");
    test_run_ok("mkdir root && mv worker.lua root/inside.lua && cp root/inside.lua outside.lua");
    served server = serve_start("run.nettrace --source-root root");
    const char *request = "GET /api/download?recording=1&format=lcov";
    test_run_ok("ln -s inside.lua root/worker.lua");
    assert_contains(serve_ask(&server, request).body, "root/inside.lua\n");
    test_run_ok("ln -sf ../outside.lua root/worker.lua");
    const char *confined = serve_ask(&server, request).body;
    assert_contains(confined, "DA:4,25");
    assert_lacks(confined, "outside");
    serve_stop(&server);
}
END_TEST

static uint64_t timeline_total_ns(const cJSON *view)
{
    cJSON *all_series = json_member(json_member(view, "timeline"), "series"), *series, *bucket;
    uint64_t total_ns = 0;
    cJSON_ArrayForEach (series, all_series) {
        cJSON *buckets = json_member(series, "ns");
        cJSON_ArrayForEach (bucket, buckets)
            total_ns += (uint64_t)bucket->valuedouble;
    }
    return total_ns;
}

START_TEST(an_uploaded_trace_has_a_timeline_that_adds_up)
{
    record_to_file("spin 0.1\\n");
    size_t size;
    const char *trace = test_read_file("run.nettrace", &size);
    served server = serve_start("");
    ck_assert_int_eq(client_receive(serve_send(&server, "POST /api/open", trace, size)).status,
                     200);
    cJSON *whole = serve_json(&server, "GET /api/view?recording=1");
    ck_assert_uint_gt(json_number(whole, "whole"), 0);
    ck_assert_uint_eq(timeline_total_ns(whole), json_number(whole, "whole"));
    cJSON *part = serve_json(&server, "GET /api/view?recording=1&until_ns=50000000");
    ck_assert_uint_lt(json_number(part, "whole"), json_number(whole, "whole"));
    ck_assert_uint_eq(timeline_total_ns(part), timeline_total_ns(whole));
    cJSON *instant = serve_json(&server, "GET /api/view?recording=1&from_ns=1&until_ns=2");
    assert_contains(json_member(instant, "notices")->child->valuestring, "No counts were taken");
    ck_assert(cJSON_IsNull(json_member(instant, "calls")));

    client_receive(serve_send(&server, "POST /api/open?name=notes.txt", "not a trace", 11));
    client_response refusal = serve_ask(&server, "GET /api/view?recording=2");
    ck_assert_int_eq(refusal.status, 422);
    assert_contains(refusal.body, "notes.txt");
    serve_stop(&server);
}
END_TEST

START_TEST(memory_and_any_measure_can_be_scraped)
{
    served server = serve_start("");
    test_process *worker = test_start("blockpipe-lua -e 'print\"ready\" io.flush() "
                                      "for i = 1, 1e12 do local _ = {i} end'");
    test_wait_for_out(worker, "ready");
    const char *query = test_format("seconds=1&pid=%d", worker->pid);
    int memory = serve_send(&server, test_format("GET /debug/pprof/heap?%s", query), NULL, 0);
    int unrecorded = serve_send(
        &server, test_format("GET /debug/pprof/profile?measure=exceptions&%s", query), NULL, 0);
    client_response response =
        serve_ask(&server, test_format("GET /debug/pprof/profile?measure=alloc_bytes&%s", query));
    pprof_facts facts = pprof_read(response.body, response.size);
    assert_contains(facts.types, "alloc_space");
    response = client_receive(memory);
    facts = pprof_read(response.body, response.size);
    ck_assert_str_eq(facts.types, "alloc_objects alloc_space inuse_objects inuse_space ");
    ck_assert_uint_gt(facts.total, 1000);
    response = client_receive(unrecorded);
    test_write_bytes("unrecorded.gz", response.body, response.size);
    test_run_ok("zgrep -aq 'no record of exceptions' unrecorded.gz");
    response = serve_ask(&server, test_format("GET /debug/pprof/profile?measure=x&%s", query));
    ck_assert_int_eq(response.status, 400);
    serve_stop(&server);
}
END_TEST

START_TEST(scrapes_overlap_and_each_gets_its_profile)
{
    served server = serve_start("");
    test_process *worker = worker_start("");
    test_send(worker, "spin 100\n");
    const char *query = test_format("seconds=1&pid=%d", worker->pid);
    int samples = serve_send(&server, test_format("GET /debug/pprof/profile?%s", query), NULL, 0);
    int counts = serve_send(&server, test_format("GET /debug/pprof/executions?%s", query), NULL, 0);
    client_response response = client_receive(samples);
    assert_contains(response.head, "200 OK\r\nContent-Type: application/octet-stream\r\n");
    assert_lacks(response.head, "Content-Encoding");
    pprof_facts facts = pprof_read(response.body, response.size);
    ck_assert_str_eq(facts.types, "samples wall ");
    ck_assert_uint_gt(facts.total, 0);
    response = client_receive(counts);
    ck_assert_uint_gt(pprof_read(response.body, response.size).total, 100000);

    static const char *const wrong_seconds[] = {"abc", "-1", "1.5", "3601"};
    for (size_t index = 0; index < BP_COUNT_OF(wrong_seconds); index++) {
        response = serve_ask(&server, test_format("GET /debug/pprof/profile?seconds=%s&pid=%d",
                                                  wrong_seconds[index], worker->pid));
        ck_assert_int_eq(response.status, 400);
        assert_contains(response.body, "seconds must be");
    }
    response = serve_ask(&server, "GET /debug/pprof/profile?seconds=1");
    ck_assert_int_eq(response.status, 400);
    assert_contains(response.head, "X-Go-Pprof: 1");
    serve_stop(&server);
}
END_TEST

START_TEST(a_process_is_found_by_name)
{
    served server = serve_start("");
    const char *name = test_format("sought-by-%d", getpid());
    test_write_file(test_format("%s.lua", name), "print('ready') io.flush() io.read()");
    test_process *sought = test_start("blockpipe-lua %s.lua", name);
    test_wait_for_out(sought, "ready");
    attach(&server, test_format("name=%s", name));
    ck_assert_uint_eq(json_number(serve_recording(&server, 1), "pid"), sought->pid);

    /* A namesake is not preferred for having connected. */
    test_start("env DOTNET_DiagnosticPorts=%s,nosuspend blockpipe-lua %s.lua", server.provider_url,
               name);
    wait_until(serve_peer_count(&server) == 1);
    client_response refusal = serve_ask(&server, test_format("POST /api/attach?name=%s", name));
    ck_assert_int_eq(refusal.status, 404);
    assert_contains(refusal.body, "2 processes are named");
    serve_stop(&server);
}
END_TEST

START_TEST(a_client_that_leaves_takes_its_recording_along)
{
    served server = serve_start("");
    test_process *worker = worker_start("");
    size_t idle_server = descriptor_count(server.process->pid),
           idle = descriptor_count(worker->pid);
    const char *request = test_format("GET /debug/pprof/profile?seconds=999&pid=%d", worker->pid);
    int scrape = serve_send(&server, request, NULL, 0);
    int upload = serve_send(&server, "POST /api/open", NULL, 100);
    wait_until(descriptor_count(worker->pid) > idle);
    close(scrape);
    close(upload);
    wait_until(descriptor_count(worker->pid) <= idle);
    wait_until(descriptor_count(server.process->pid) <= idle_server);

    serve_send(&server, request, NULL, 0);
    wait_until(descriptor_count(worker->pid) > idle);
    serve_stop(&server);
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("blockpipe-lua");
    Suite *suite = suite_create("serve");
    TCase *guards = test_case(suite, "guards");
    tcase_add_test(guards, every_route_but_the_assets_needs_the_token_and_its_own_origin);
    tcase_add_test(guards, flags_admit_an_origin_and_a_host_and_fix_the_token);
    tcase_add_test(guards, source_is_read_only_under_the_root);
    tcase_add_test(guards, an_export_follows_no_link_out_of_the_root);
    TCase *recordings = test_case(suite, "recordings");
    tcase_add_test(recordings, a_local_process_is_listed_watched_and_downloaded);
    tcase_add_test(recordings, a_provider_that_vanishes_disturbs_no_other);
    tcase_add_test(recordings, a_provider_reconnects_to_the_next_listener);
    tcase_add_test(recordings, the_server_s_count_mode_is_the_default_of_its_recordings);
    tcase_add_test(recordings, a_recording_stops_at_its_size_limit);
    tcase_add_test(recordings, all_recordings_share_one_limit_and_a_discard_frees_room);
    tcase_add_test(recordings, a_discard_can_be_undone_until_its_room_is_needed);
    tcase_add_test(recordings, a_folder_keeps_recordings_across_a_restart_and_a_crash);
    tcase_add_test(recordings, a_download_in_the_middle_leaves_the_recording_whole);
    tcase_add_test(recordings, a_provider_s_long_command_does_not_swell_the_page_s_list);
    tcase_add_test(recordings, top_shows_a_provider_that_connects);
    tcase_add_test(recordings, an_uploaded_trace_has_a_timeline_that_adds_up);
    TCase *scrapes = test_case(suite, "scrapes");
    tcase_add_test(scrapes, scrapes_overlap_and_each_gets_its_profile);
    tcase_add_test(test_case(suite, "measures"), memory_and_any_measure_can_be_scraped);
    tcase_add_test(scrapes, a_process_is_found_by_name);
    tcase_add_test(scrapes, a_client_that_leaves_takes_its_recording_along);
    return suite;
}
