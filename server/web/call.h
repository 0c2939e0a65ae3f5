/* One request, from its admission to its answer, which may come much later. */
#ifndef SERVER_WEB_CALL_H
#define SERVER_WEB_CALL_H

#include "server/support/json.h"
#include "server/web/state.h"

#define WEB_MAX_CALLS 512
#define WEB_MAX_SHOWN_BYTES 1000

typedef struct web_call {
    web_server *server;
    bp_stream *stream;
    const bp_http_request *request; /* only until the route returns */
    bp_buffer parameter;

    /* For a route that answers later. */
    void (*on_body)(void *user, const uint8_t *bytes, size_t size);
    void (*on_gone)(void *user); /* the client left or the server stops; the call is freed */
    void *user;
} web_call;

typedef void web_route(web_call *call);

web_call *web_call_create(web_server *server, const bp_http_request *request);
void web_call_abandon(web_call *call);

/* The query parameter, borrowed until the next one is asked for; NULL if absent or empty. */
const char *web_parameter(web_call *call, const char *name);

/* Leaves `value` alone if the parameter is absent. False after failing the call. */
bool web_count_parameter(web_call *call, const char *name, uint64_t *value);

/* Each of these answers, and frees the call. */
void web_respond(web_call *call, const bp_http_response *response);
void web_fail(web_call *call, int status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* `write` puts the members of the one object. */
void web_respond_json(web_call *call, void (*write)(json_writer *json, const void *subject),
                      const void *subject);

/* Like json_put_text(), for a text of any length: gives its first WEB_MAX_SHOWN_BYTES. */
void web_put_clipped(json_writer *json, const char *key, const char *text);

#endif
