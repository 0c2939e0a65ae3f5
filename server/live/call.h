/* One command on one connection: the reply, and the trace that may follow it. */
#ifndef SERVER_LIVE_CALL_H
#define SERVER_LIVE_CALL_H

#include "schema/ipc.h"
#include "server/live/target.h"

#define LIVE_REPLY_TIMEOUT_MS 20000

/* Called only from the loop. Each may be NULL, and may cancel the call. */
typedef struct {
    void (*on_reply)(void *user, bp_cursor payload); /* only for a success */
    /* Without this one, the call is over with its reply. */
    void (*on_data)(void *user, const uint8_t *bytes, size_t size);
    /* 0 if the connection closed after a success, -ENOSYS if the process does not know the command,
     * or another failure. */
    void (*on_end)(void *user, int status, const bp_error *error);
    void *user;
} live_call_handlers;

typedef struct live_call live_call;

/* Takes the message and retains the target. A timeout of 0 waits for the reply for ever. `*place`
 * holds the call until it is over, and is NULL again before the last handler; it may be NULL
 * itself. */
void live_call_start(live_call **place, live_target *target, bp_buffer message, uint64_t timeout_ms,
                     const live_call_handlers *handlers);

/* The same for a command that has no payload. */
void live_call_ask(live_call **place, live_target *target, uint16_t command,
                   const live_call_handlers *handlers);

/* Asks for the end of a trace, on another connection, as soon as the process has accepted it. */
void live_call_stop_trace(live_call *call);

/* Closes its connections, and calls no handler. These two accept NULL. */
void live_call_cancel(live_call *call);

#endif
