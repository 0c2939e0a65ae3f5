/* A trace as the protocol has it: one connection that streams it, and another that stops it. */
#ifndef SERVER_LIVE_TRACING_H
#define SERVER_LIVE_TRACING_H

#include "server/live/call.h"

typedef struct {
    live_target *target;
    live_call_handlers handlers;
    live_call *stream; /* NULL unless it is under way */
    live_call *stop;
    uint64_t id;
    bool accepted;
    bool stopping;
} live_tracing;

/* The handlers are those of the stream. The target is borrowed. */
void live_tracing_start(live_tracing *tracing, live_target *target, const bp_buffer *request,
                        uint64_t reply_timeout_ms, const live_call_handlers *handlers);

/* Asks for the end of the stream, as soon as the process has accepted it. */
void live_tracing_stop(live_tracing *tracing);

/* Closes the connections. Accepts one that is zeroed or over. */
void live_tracing_cancel(live_tracing *tracing);

#endif
