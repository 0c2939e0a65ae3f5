/* What `blockpipe serve` runs: the web view, the providers' endpoint and the scrape routes. */
#ifndef SERVER_WEB_SERVER_H
#define SERVER_WEB_SERVER_H

#include <uv.h>

#include "server/live/request.h"
#include "server/support/source.h"
#include "transport/http_server.h"

#define WEB_PROVIDER_PATH "/diagnostics"

/* What they point to must last until the loop has run after the server was destroyed. */
typedef struct {
    const char *address; /* HOST:PORT */
    bp_http_options http;
    source_paths sources;    /* always taken as confined */
    live_options session;    /* for recordings that do not choose their own */
    bool auto_attach;        /* record every provider from the moment that it connects */
    uint64_t max_size_bytes; /* of one recording */
} web_options;

typedef struct web_server web_server;

int web_server_create(uv_loop_t *loop, const web_options *options, web_server **server,
                      bp_error *error);

/* Detaches from every process. The loop then runs out once the workers have finished. */
void web_server_destroy(web_server *server);

const bp_http_server *web_server_http(const web_server *server);

/* Reads a trace file, or standard input for "-", and lists it among the recordings. */
int web_server_open_file(web_server *server, const char *path, bp_error *error);

#endif
