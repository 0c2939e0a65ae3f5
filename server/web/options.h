/* How the web server is set up. */
#ifndef SERVER_WEB_OPTIONS_H
#define SERVER_WEB_OPTIONS_H

#include "server/live/request.h"
#include "server/support/source.h"
#include "transport/http_server.h"

#define WEB_PROVIDER_PATH "/diagnostics"

/* What they point to must last until the loop has run after the server was destroyed. */
typedef struct {
    const char *address; /* HOST:PORT */
    const char *folder;  /* to keep recordings in, or NULL */
    bp_http_options http;
    source_paths sources;    /* always taken as confined */
    live_options session;    /* for recordings that do not choose their own */
    bool auto_attach;        /* record every provider from the moment that it connects */
    uint64_t max_size_bytes; /* of one recording */
    uint64_t max_total_size_bytes;
} web_options;

typedef struct web_server web_server;

#endif
