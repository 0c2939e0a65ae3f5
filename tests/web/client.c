#include "tests/web/client.h"

#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"

int client_connect(unsigned port)
{
    struct sockaddr_in name = {.sin_family = AF_INET,
                               .sin_port = htons((uint16_t)port),
                               .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert_int_eq(connect(descriptor, (struct sockaddr *)&name, sizeof name), 0);
    return descriptor;
}

void client_send(int descriptor, const void *bytes, size_t size)
{
    ck_assert_int_eq(send(descriptor, bytes, size, MSG_NOSIGNAL), (ssize_t)size);
}

client_response client_receive(int descriptor)
{
    bp_buffer head = {0};
    for (char byte; !strstr(bp_buffer_text(&head), "\r\n\r\n");) {
        ck_assert_msg(recv(descriptor, &byte, 1, 0) == 1, "the response ended in its head");
        bp_buffer_put(&head, &byte, 1);
    }
    client_response response = {.head = test_keep(bp_buffer_take_text(&head))};
    response.status = (int)strtol(response.head + strlen("HTTP/1.1 "), NULL, 10);
    const char *length = strstr(response.head, "Content-Length:");
    response.size = length ? strtoul(strchr(length, ':') + 1, NULL, 10) : 0;
    response.body = test_keep(calloc(response.size + 1, 1));
    if (response.size > 0)
        ck_assert_int_eq(recv(descriptor, response.body, response.size, MSG_WAITALL),
                         (ssize_t)response.size);
    close(descriptor);
    return response;
}

client_response client_exchange(unsigned port, const char *request)
{
    int descriptor = client_connect(port);
    client_send(descriptor, request, strlen(request));
    return client_receive(descriptor);
}

served serve_start(const char *arguments)
{
    served server = {.process = test_start("blockpipe serve --port 0 %s", arguments)};
    char *url = test_wait_for_out(server.process, "\n");
    url[strcspn(url, "\n")] = 0;
    assert_contains(url, "http://127.0.0.1:");
    server.url = url;
    server.port = (unsigned)strtoul(strrchr(url, ':') + 1, NULL, 10);
    server.token = strchr(url, '=') + 1;
    server.provider_url = test_format("ws://127.0.0.1:%u/diagnostics", server.port);
    return server;
}

void serve_stop(served *server)
{
    kill(server->process->pid, SIGINT);
    test_result result = test_finish(server->process);
    ck_assert_msg(result.status == 0, "serve ended with %d: %s", result.status, result.err);
}

int serve_send(const served *server, const char *request, const void *body, size_t size)
{
    int descriptor = client_connect(server->port);
    const char *head = test_format("%s HTTP/1.1\r\nHost: 127.0.0.1:%u\r\n"
                                   "Authorization: Bearer %s\r\nContent-Length: %zu\r\n\r\n",
                                   request, server->port, server->token, size);
    client_send(descriptor, head, strlen(head));
    if (body)
        client_send(descriptor, body, size);
    return descriptor;
}

client_response serve_ask(const served *server, const char *request)
{
    return client_receive(serve_send(server, request, NULL, 0));
}

cJSON *serve_json(const served *server, const char *request)
{
    client_response response = serve_ask(server, request);
    ck_assert_msg(response.status == 200, "%s gave %d: %s", request, response.status,
                  response.body);
    return test_json(response.body);
}

cJSON *serve_recording(const served *server, uint64_t id)
{
    cJSON *recordings = json_member(serve_json(server, "GET /api/state"), "recordings"), *recording;
    cJSON_ArrayForEach (recording, recordings)
        if (json_number(recording, "id") == id)
            return recording;
    return NULL;
}

int serve_peer_count(const served *server)
{
    return cJSON_GetArraySize(json_member(serve_json(server, "GET /api/state"), "peers"));
}

void serve_wait_for_state(const served *server, uint64_t id, const char *state)
{
    cJSON *recording;
    wait_until((recording = serve_recording(server, id)) &&
               strcmp(json_text(recording, "state"), state) == 0);
}

test_process *worker_start(const char *ports)
{
    if (!test_file_exists("worker.lua"))
        test_run_ok("cp '%s' .", test_source_path("tests/web/worker.lua"));
    test_process *worker =
        test_start("env DOTNET_DiagnosticPorts='%s' blockpipe-lua worker.lua", ports);
    test_wait_for_out(worker, "ready");
    return worker;
}

void worker_do(test_process *worker, const char *command)
{
    size_t before = strlen(test_read_file(worker->out_path, NULL));
    test_send(worker, test_format("%s\n", command));
    wait_until(strstr(test_read_file(worker->out_path, NULL) + before, "did "));
}
