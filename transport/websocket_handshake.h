/* The HTTP exchange that opens a WebSocket, from bytes to bytes. */
#ifndef TRANSPORT_WEBSOCKET_HANDSHAKE_H
#define TRANSPORT_WEBSOCKET_HANDSHAKE_H

#include "transport/address.h"
#include "transport/http_guard.h"

#define BP_WEBSOCKET_NONCE_BYTES 16

/* -EINVAL if the address holds a character that may not stand in a request. */
int bp_handshake_put_request(bp_buffer *request, const bp_address *address,
                             const uint8_t nonce[BP_WEBSOCKET_NONCE_BYTES]);

/* -EACCES if the server refused us, and -EPROTO for any other answer but the right one. */
int bp_handshake_check_response(const bp_http_head *response,
                                const uint8_t nonce[BP_WEBSOCKET_NONCE_BYTES]);

/* Appends the response that accepts the request, or gives the reason not to. */
bp_http_refusal bp_handshake_put_response(bp_buffer *response, const bp_http_head *request);

#endif
