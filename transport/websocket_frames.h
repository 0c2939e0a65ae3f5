/* One end of a WebSocket, from bytes to bytes. Binary messages form one stream, whose boundaries
 * mean nothing, so none is ever held whole.
 *
 * It uses wslay's frame layer, which allocates once. The event layer above that would allocate for
 * every message, past the host's allocator. */
#ifndef TRANSPORT_WEBSOCKET_FRAMES_H
#define TRANSPORT_WEBSOCKET_FRAMES_H

#include <wslay/wslay.h>

#include "base/buffer.h"
#include "base/cursor.h"

#define BP_WEBSOCKET_MAX_MESSAGE_BYTES (16U << 20)
#define BP_WEBSOCKET_MAX_CONTROL_BYTES 125

/* It must not move once it is initialised. */
typedef struct {
    bp_buffer received; /* payload, for the owner to take */
    bp_buffer output;   /* frames, for the owner to send */
    bool ignore_pings;  /* the owner sets it while the peer does not read */
    bool sent_close;
    bool closed; /* nothing more will be read */
    int failure; /* why: 0 after an orderly close, -ECONNABORTED, -EPROTO or -EMSGSIZE */

    wslay_frame_context_ptr context;
    bp_cursor input;
    bool is_client, in_frame, in_message;
    uint64_t frame_left, message_size, mask_state;
    uint8_t control[BP_WEBSOCKET_MAX_CONTROL_BYTES];
} bp_frames;

/* A client's masks come from the seed. Finish it even if this fails. */
int bp_frames_init(bp_frames *frames, bool is_client, uint64_t seed, const bp_allocator *allocator);
void bp_frames_fini(bp_frames *frames);

/* Takes the peer's bytes, split anywhere. Answers pings, a close, and a breach of the protocol. */
void bp_frames_read(bp_frames *frames, const void *bytes, size_t size);

/* Each appends one frame, unless a close was sent. */
void bp_frames_put(bp_frames *frames, enum wslay_opcode opcode, const void *bytes, size_t size);
void bp_frames_put_close(bp_frames *frames, enum wslay_status_code code, const char *reason);

#endif
