/* One command on one connection: the reply, and the bytes that may follow it. */
#ifndef SERVER_LIVE_CALL_H
#define SERVER_LIVE_CALL_H

#include "schema/ipc.h"
#include "server/live/target.h"

#define LIVE_REPLY_TIMEOUT_MS 20000

/* Called only from the loop. Each may be NULL, and may destroy the call. */
typedef struct {
    void (*on_reply)(void *user, bp_cursor payload); /* only for a success */
    void (*on_data)(void *user, const uint8_t *bytes, size_t size);
    /* The last call: 0 if the connection closed after a success, -ENOSYS if the process does not
     * know the command, or another failure. */
    void (*on_end)(void *user, int status, const bp_error *error);
    void *user;
} live_call_handlers;

typedef struct live_call live_call;

/* Copies the message and retains the target. A timeout of 0 waits for the reply for ever. */
live_call *live_call_start(live_target *target, const bp_buffer *message, uint64_t timeout_ms,
                           const live_call_handlers *handlers);

/* Closes the connection and sets the pointer, which may be NULL already, to NULL. */
void live_call_destroy(live_call **call);

#endif
