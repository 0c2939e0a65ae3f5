/* One end of a WebSocket, from bytes to bytes. Binary messages form one stream, whose boundaries
 * mean nothing, so none is ever held whole. */
#ifndef TRANSPORT_WEBSOCKET_FRAMES_H
#define TRANSPORT_WEBSOCKET_FRAMES_H

#include "base/buffer.h"
#include "base/cursor.h"

#define BP_WEBSOCKET_MAX_MESSAGE_BYTES (16U << 20)
#define BP_WEBSOCKET_MAX_CONTROL_BYTES 125
#define BP_WEBSOCKET_MAX_HEADER_BYTES 14

/* As RFC 6455 numbers them. */
typedef enum {
    BP_FRAME_CONTINUATION = 0,
    BP_FRAME_TEXT = 1,
    BP_FRAME_BINARY = 2,
    BP_FRAME_CLOSE = 8,
    BP_FRAME_PING = 9,
    BP_FRAME_PONG = 10
} bp_frame_kind;

typedef enum {
    BP_CLOSE_NORMAL = 1000,
    BP_CLOSE_GOING_AWAY = 1001,
    BP_CLOSE_PROTOCOL_ERROR = 1002,
    BP_CLOSE_UNSUPPORTED_DATA = 1003,
    BP_CLOSE_TOO_BIG = 1009
} bp_close_code;

typedef struct {
    bp_buffer received; /* payload, for the owner to take */
    bp_buffer output;   /* frames, for the owner to send */
    bool ignore_pings;  /* the owner sets it while the peer does not read */
    bool sent_close;
    bool closed; /* nothing more will be read */
    int failure; /* why: 0 after an orderly close, -ECONNABORTED, -EPROTO or -EMSGSIZE */

    bool is_client, in_frame, in_message;
    uint8_t header[BP_WEBSOCKET_MAX_HEADER_BYTES]; /* of the frame that is arriving */
    size_t header_size;
    uint64_t frame_size, frame_taken, message_size, mask_state;
    uint8_t control[BP_WEBSOCKET_MAX_CONTROL_BYTES];
} bp_frames;

/* A client's masks come from the seed. */
void bp_frames_init(bp_frames *frames, bool is_client, uint64_t seed,
                    const bp_allocator *allocator);
void bp_frames_fini(bp_frames *frames);

/* Takes the peer's bytes, split anywhere. Answers pings, a close, and a breach of the protocol. */
void bp_frames_read(bp_frames *frames, const void *bytes, size_t size);

/* Each appends one frame, unless a close was sent. */
void bp_frames_put(bp_frames *frames, bp_frame_kind kind, const void *bytes, size_t size);
void bp_frames_put_close(bp_frames *frames, bp_close_code code, const char *reason);

#endif
