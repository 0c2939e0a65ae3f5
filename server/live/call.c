#include "server/live/call.h"

#include <errno.h>

struct live_call {
    live_call **place;
    live_target *target;
    live_call_handlers handlers;
    bp_stream *stream;
    bp_buffer bytes; /* the command until there is a connection, then the reply so far */
    uv_timer_t timer;
    bool replied, stopping, over;
    uint64_t trace_id;
    live_call *stop;
    int failure;
    bp_error error;
};

static void on_closed(uv_handle_t *timer)
{
    live_call *call = timer->data;
    live_target_release(call->target);
    bp_buffer_fini(&call->bytes);
    bp_free(NULL, call);
}

void live_call_cancel(live_call *call)
{
    if (!call)
        return;
    call->over = true;
    if (call->place)
        *call->place = NULL;
    live_target_return(call->target, call);
    bp_stream_destroy(call->stream);
    live_call_cancel(call->stop);
    uv_close((uv_handle_t *)&call->timer, on_closed);
}

static void end(live_call *call, int status)
{
    live_call_cancel(call);
    if (call->handlers.on_end)
        call->handlers.on_end(call->handlers.user, status, &call->error);
}

static void on_timer(uv_timer_t *timer)
{
    live_call *call = timer->data;
    if (call->failure == 0)
        call->failure = bp_fail(&call->error, -ETIMEDOUT,
                                "%s does not answer; check that it is not stopped or hung",
                                live_target_name(call->target));
    end(call, call->failure);
}

static int check_reply(live_call *call, int status, bp_ipc_message *reply)
{
    const char *name = live_target_name(call->target);
    if (status != 0 || (reply->command != BP_IPC_SUCCESS && reply->command != BP_IPC_ERROR))
        return bp_fail(&call->error, -EPROTO,
                       "%s does not speak the diagnostics protocol; check the address", name);
    if (reply->command == BP_IPC_SUCCESS)
        return 0;
    uint32_t code = bp_cursor_u32(&reply->payload);
    return bp_fail(&call->error, code == BP_IPC_UNKNOWN_COMMAND ? -ENOSYS : -EREMOTEIO,
                   "%s refused the request (%s, 0x%08X); it may have too many sessions open", name,
                   bp_ipc_error_text(code), code);
}

static void send_stop(live_call *call)
{
    bp_buffer message = {0};
    bp_ipc_put_u64(&message, BP_IPC_STOP, call->trace_id);
    live_call_start(&call->stop, call->target, message, 0, &(live_call_handlers){0});
}

void live_call_stop_trace(live_call *call)
{
    if (call && call->replied && !call->stopping)
        send_stop(call);
    if (call)
        call->stopping = true;
}

static void take_reply(live_call *call, bp_cursor payload)
{
    call->replied = true;
    call->trace_id = bp_cursor_u64(&(bp_cursor){payload.next, payload.left, false});
    uv_timer_stop(&call->timer);
    if (call->stopping)
        send_stop(call);
    if (!call->handlers.on_data)
        live_call_cancel(call);
    if (call->handlers.on_reply)
        call->handlers.on_reply(call->handlers.user, payload);
}

static void deliver(live_call *call, const uint8_t *bytes, size_t size)
{
    if (!call->over && size > 0)
        call->handlers.on_data(call->handlers.user, bytes, size);
}

static void on_data(void *user, const uint8_t *bytes, size_t size)
{
    live_call *call = user;
    if (call->replied) {
        deliver(call, bytes, size);
        return;
    }
    bp_ipc_message reply = {0};
    bp_buffer_put(&call->bytes, bytes, size);
    int status = bp_ipc_read_message(call->bytes.bytes, call->bytes.size, &reply);
    if (status == -EAGAIN)
        return;
    if ((status = check_reply(call, status, &reply)) != 0) {
        end(call, status);
        return;
    }
    take_reply(call, reply.payload);
    deliver(call, call->bytes.bytes + reply.size, call->bytes.size - reply.size);
    bp_buffer_fini(&call->bytes);
}

static void on_stream_end(void *user, int status)
{
    live_call *call = user;
    if (call->replied)
        end(call, 0);
    else
        end(call, bp_fail(&call->error, status != 0 ? status : -ECONNRESET,
                          "no answer from %s (%s); check that it is still running",
                          live_target_name(call->target),
                          status != 0 ? uv_strerror(status) : "it closed the connection"));
}

static void on_stream(void *user, bp_stream *stream, const bp_error *error)
{
    live_call *call = user;
    if (!stream) {
        call->error = *error;
        call->failure = -ENOTCONN;
        uv_timer_start(&call->timer, on_timer, 0, 0);
        return;
    }
    call->stream = stream;
    bp_stream_set_handlers(
        stream, &(bp_stream_handlers){.on_data = on_data, .on_end = on_stream_end}, call);
    bp_stream_write(stream, call->bytes.bytes, call->bytes.size);
    bp_buffer_clear(&call->bytes);
}

void live_call_start(live_call **place, live_target *target, bp_buffer message, uint64_t timeout_ms,
                     const live_call_handlers *handlers)
{
    live_call *call = bp_allocate(NULL, sizeof *call);
    *call = (live_call){place, live_target_retain(target), *handlers, .bytes = message,
                        .timer.data = call};
    if (place)
        *place = call;
    uv_timer_init(live_target_loop(target), &call->timer);
    if (timeout_ms > 0)
        uv_timer_start(&call->timer, on_timer, timeout_ms, 0);
    live_target_borrow(target, on_stream, call);
}

void live_call_ask(live_call **place, live_target *target, uint16_t command,
                   const live_call_handlers *handlers)
{
    bp_buffer message = {0};
    bp_ipc_put_empty(&message, command);
    live_call_start(place, target, message, LIVE_REPLY_TIMEOUT_MS, handlers);
}
