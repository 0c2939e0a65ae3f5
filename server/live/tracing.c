#include "server/live/tracing.h"

static void send_stop(live_tracing *tracing)
{
    bp_buffer message = {0};
    bp_ipc_put_u64(&message, BP_IPC_STOP, tracing->id);
    tracing->stop = live_call_start(tracing->target, &message, 0, &(live_call_handlers){0});
    bp_buffer_fini(&message);
}

static void on_reply(void *user, bp_cursor payload)
{
    live_tracing *tracing = user;
    tracing->id = bp_cursor_u64(&payload);
    tracing->accepted = true;
    if (tracing->stopping)
        send_stop(tracing);
    if (tracing->handlers.on_reply)
        tracing->handlers.on_reply(tracing->handlers.user, payload);
}

static void on_data(void *user, const uint8_t *bytes, size_t size)
{
    live_tracing *tracing = user;
    tracing->handlers.on_data(tracing->handlers.user, bytes, size);
}

static void on_end(void *user, int status, const bp_error *error)
{
    live_tracing *tracing = user;
    live_tracing_cancel(tracing);
    tracing->handlers.on_end(tracing->handlers.user, status, error);
}

void live_tracing_start(live_tracing *tracing, live_target *target, const bp_buffer *request,
                        uint64_t reply_timeout_ms, const live_call_handlers *handlers)
{
    *tracing = (live_tracing){.target = target, .handlers = *handlers};
    tracing->stream = live_call_start(target, request, reply_timeout_ms,
                                      &(live_call_handlers){on_reply, on_data, on_end, tracing});
}

void live_tracing_stop(live_tracing *tracing)
{
    if (tracing->stream && tracing->accepted && !tracing->stopping)
        send_stop(tracing);
    tracing->stopping = true;
}

void live_tracing_cancel(live_tracing *tracing)
{
    live_call_destroy(&tracing->stream);
    live_call_destroy(&tracing->stop);
}
