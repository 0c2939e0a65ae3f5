/* Accepts providers over WebSocket, behind the guard. */
#ifndef TRANSPORT_WEBSOCKET_LISTENER_H
#define TRANSPORT_WEBSOCKET_LISTENER_H

#include "transport/http_server.h"

/* Listens on a ws:// address; one without a path accepts every path. The listener's `address` is
 * the URL for providers, with a token unless it is loopback. `options` may be NULL. */
int bp_websocket_listen(struct uv_loop_s *loop, const char *address, const bp_http_options *options,
                        bp_accept_handler on_accept, void *user, bp_listener **listener,
                        bp_error *error);

/* For a server with other routes too: takes the request's stream and gives the provider's, or
 * NULL after refusing it. */
bp_stream *bp_websocket_accept(const bp_http_request *request);

/* Appends the URL at which providers reach `path`. */
void bp_websocket_put_url(bp_buffer *url, const bp_http_server *server, const char *path);

#endif
