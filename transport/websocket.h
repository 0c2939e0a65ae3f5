/* Streams over WebSocket. A stream that is finished, or whose peer sent an orderly close, ends
 * with 0. One whose peer merely went away ends with -ECONNRESET, or -ETIMEDOUT. */
#ifndef TRANSPORT_WEBSOCKET_H
#define TRANSPORT_WEBSOCKET_H

#include "transport/address.h"
#include "transport/stream.h"

/* What bp_stream_connect() does for a ws:// address. A server's refusal comes as -EACCES. */
int bp_websocket_connect(bp_transport transport, const bp_address *address, bp_stream **stream);

/* The server's end, over a socket on which the handshake is done. It takes the socket, also when
 * it fails. `early` is what arrived behind the request. A silent peer is pinged every `ping_ms`,
 * and given up after BP_WEBSOCKET_MOST_PINGS that it did not answer. */
int bp_websocket_adopt(bp_transport transport, bp_stream *socket, const void *early,
                       size_t early_size, uint64_t ping_ms, bp_stream **stream);

#define BP_WEBSOCKET_MOST_PINGS 4

#endif
