/* A plain HTTP client, and a `blockpipe serve` and a Lua program for it to talk about. */
#ifndef TESTS_WEB_CLIENT_H
#define TESTS_WEB_CLIENT_H

#include "tests/support/test.h"

#define UPGRADE_HEADERS                                                                            \
    "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"                   \
    "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n"

/* A blocking socket on 127.0.0.1. */
int client_connect(unsigned port);
void client_send(int descriptor, const void *bytes, size_t size);

typedef struct {
    int status;
    char *head;
    char *body; /* followed by a NUL */
    size_t size;
} client_response;

/* Reads one response, and closes the socket. */
client_response client_receive(int descriptor);
client_response client_exchange(unsigned port, const char *request);

typedef struct {
    test_process *process;
    unsigned port;
    const char *token;
    const char *url;          /* of the page */
    const char *provider_url; /* for loopback */
} served;

served serve_start(const char *arguments);

/* Interrupts it, and expects a clean exit. */
void serve_stop(served *server);

/* These carry the token. `request` is a method and a target. Sending gives the socket. */
int serve_send(const served *server, const char *request, const void *body, size_t size);
client_response serve_ask(const served *server, const char *request);
cJSON *serve_json(const served *server, const char *request);

/* From the list that the page polls. */
cJSON *serve_recording(const served *server, uint64_t id);
int serve_peer_count(const served *server);
void serve_wait_for_state(const served *server, uint64_t id, const char *state);

/* Runs a copy of worker.lua, which see, and waits until it is ready. `ports` may be "". */
test_process *worker_start(const char *ports);
void worker_do(test_process *worker, const char *command);

#endif
