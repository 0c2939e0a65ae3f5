/* A small HTTP server: one request for each connection. It sees to it that a client which is slow,
 * silent or one of a flood costs a bounded time and memory. The rules of transport/stream.h about
 * threads and handlers hold here too. It is for tools, whose allocations do not fail. */
#ifndef TRANSPORT_HTTP_SERVER_H
#define TRANSPORT_HTTP_SERVER_H

#include <stdio.h>

#include "transport/http_guard.h"
#include "transport/listener.h"
#include "transport/uv_loop.h"

#define BP_HTTP_PATIENCE_MS 10000
#define BP_HTTP_MAX_WAITING 512

typedef struct bp_http_server bp_http_server;

/* Valid during the handler, which takes the stream. */
typedef struct {
    bp_http_server *server;
    bp_stream *stream;
    const bp_http_head *head;
    bp_cursor rest; /* what has arrived after the head */
} bp_http_request;

typedef struct {
    bp_http_guard guard;  /* the server sets `exposed`, and a random `token` if there is none */
    uint64_t patience_ms; /* for a request's head; 0 takes BP_HTTP_PATIENCE_MS */
    void (*on_refusal)(void *user, const bp_http_head *head, const bp_http_refusal *refusal);
    void *user; /* for on_refusal, which may be NULL */
} bp_http_options;

typedef void (*bp_http_handler)(void *user, const bp_http_request *request);

/* `address` is HOST:PORT or a ws:// address. */
int bp_http_server_create(const char *address, struct uv_loop_s *loop,
                          const bp_http_options *options, bp_http_handler on_request, void *user,
                          bp_http_server **server, bp_error *error);

/* Also ends the connections that it still holds. Accepts NULL. */
void bp_http_server_destroy(bp_http_server *server);

const bp_listener *bp_http_server_listener(const bp_http_server *server);
const bp_http_options *bp_http_server_options(const bp_http_server *server);
struct uv_loop_s *bp_http_server_loop(const bp_http_server *server);

typedef struct {
    int status;
    const char *type;
    const char *headers; /* more lines, each with its CRLF; or NULL */
    const void *body;    /* copied */
    size_t size;
    /* In place of `body`, and taken. What it holds now is sent from its start, as the client
     * reads. It must be flushed; its position is left alone. */
    FILE *file;
} bp_http_response;

/* These take the stream, and close it once the response has gone out. */
void bp_http_respond(bp_http_server *server, bp_stream *stream, const bp_http_response *response);
void bp_http_refuse(bp_http_server *server, bp_stream *stream, bp_http_refusal refusal);

/* Applies the guard. False after refusing the request, which takes its stream. */
bool bp_http_admit(const bp_http_request *request, bp_http_role role);

#endif
