/* What `blockpipe serve` runs: the web view, the providers' endpoint and the scrape routes. */
#ifndef SERVER_WEB_SERVER_H
#define SERVER_WEB_SERVER_H

#include <uv.h>

#include "server/web/options.h"

int web_server_create(uv_loop_t *loop, const web_options *options, web_server **server,
                      bp_error *error);

/* Detaches from every process. The loop then runs out once the workers have finished. */
void web_server_destroy(web_server *server);

const bp_http_server *web_server_http(const web_server *server);

/* Reads a trace file, or standard input for "-", and lists it among the recordings. */
int web_server_open_file(web_server *server, const char *path, bp_error *error);

#endif
