#include "provider/connection.h"

#include <errno.h>
#include <stdio.h>

#include "provider/output.h"
#include "provider/session.h"
#include "transport/endpoint.h"

#define LONGEST_RETRY_NS (500 * BP_MILLISECOND)

void bp_port_back_off(bp_port *waiting)
{
    waiting->retry_at_ns = bp_platform_now_ns() + waiting->retry_delay_ns;
    waiting->retry_delay_ns = bp_earlier(waiting->retry_delay_ns / 4 * 5, LONGEST_RETRY_NS);
}

void bp_connection_drop(bp_connection *peer)
{
    if (peer->is_idle) {
        peer->port->is_connected = false;
        bp_port_back_off(peer->port);
    }
    bp_list_remove(&peer->link);
    peer->provider->connection_count--;
    bp_stream_destroy(peer->stream);
    bp_buffer_fini(&peer->bytes);
    bp_free(peer->provider->allocator, peer);
}

/* ---- Commands ---- */

static void send_reply(bp_connection *peer, bp_buffer *reply)
{
    if (reply->failed || bp_stream_write(peer->stream, reply->bytes, reply->size) < 0 ||
        bp_stream_queued_bytes(peer->stream) == 0)
        bp_connection_drop(peer);
    else
        bp_stream_finish(peer->stream);
    bp_buffer_fini(reply);
}

static void refuse(bp_connection *peer, uint32_t code)
{
    bp_buffer reply = {.allocator = peer->provider->allocator};
    bp_ipc_put_u32(&reply, BP_IPC_ERROR, code);
    send_reply(peer, &reply);
}

static uint32_t code_of(int status)
{
    switch (status) {
    case -EPROTO:
        return BP_IPC_UNKNOWN_MAGIC;
    case -EBADMSG:
        return BP_IPC_BAD_ENCODING;
    case -EINVAL:
        return BP_IPC_INVALID_ARGUMENT;
    case -ENOTSUP:
        return BP_IPC_NOT_SUPPORTED;
    default:
        return BP_IPC_GENERAL_FAILURE;
    }
}

static void collect(bp_connection *peer, const bp_ipc_message *message)
{
    bp_provider *provider = peer->provider;
    bp_ipc_collect command = {.providers.allocator = provider->allocator};
    bp_request request = {0};
    int status = bp_ipc_read_collect(message, &command);
    if (status == 0)
        status =
            bp_request_from_command(&request, provider->allocator, &provider->options, &command);
    bp_ipc_collect_fini(&command);
    if (status == 0)
        status = bp_output_open_stream(provider, &request, peer->stream);
    else
        bp_request_fini(&request);
    if (status < 0) {
        refuse(peer, code_of(status));
        return;
    }
    peer->stream = NULL;
    bp_connection_drop(peer);
}

/* The reply waits for the last snapshot, so that nothing done after it is counted. */
void bp_connection_answer_stop_if_done(bp_connection *peer)
{
    const bp_session *session = bp_output_find(peer->provider, peer->stopping_id);
    if (session && bp_session_can_write(session))
        return;
    bp_buffer reply = {.allocator = peer->provider->allocator};
    bp_ipc_put_u64(&reply, BP_IPC_SUCCESS, peer->stopping_id);
    peer->stopping_id = 0;
    send_reply(peer, &reply);
}

static void stop(bp_connection *peer, bp_cursor payload)
{
    peer->stopping_id = bp_cursor_u64(&payload);
    if (payload.failed) {
        refuse(peer, BP_IPC_BAD_ENCODING);
        return;
    }
    bp_session *session = bp_output_find(peer->provider, peer->stopping_id);
    if (session && !session->outlet.stream) { /* a recording is not a tool's to end */
        peer->stopping_id = 0;
        refuse(peer, BP_IPC_INVALID_ARGUMENT);
        return;
    }
    if (session)
        bp_session_stop(session, true);
    bp_connection_answer_stop_if_done(peer);
}

static void resume(bp_connection *peer)
{
    if (peer->port)
        peer->port->awaits_resume = false;
    else
        peer->provider->listener_awaits_resume = false;
    bp_buffer reply = {.allocator = peer->provider->allocator};
    bp_ipc_put_u32(&reply, BP_IPC_SUCCESS, 0);
    send_reply(peer, &reply);
}

static void describe_process(bp_connection *peer, uint16_t command)
{
    bp_provider *provider = peer->provider;
    char identifier[256];
    snprintf(identifier, sizeof identifier, BP_ENDPOINT_LABEL_PREFIX "%s%s%s",
             provider->options.runtime_name, *provider->options.runtime_version ? " " : "",
             provider->options.runtime_version);
    bp_ipc_process_info info = {.pid = provider->facts.pid,
                                .command_line = bp_buffer_text(&provider->command_line),
                                .operating_system = provider->facts.system,
                                .architecture = provider->facts.architecture,
                                .entry_assembly = provider->options.runtime_name,
                                .runtime_version = provider->options.runtime_version,
                                .runtime_identifier = identifier};
    memcpy(info.cookie, provider->facts.cookie, sizeof info.cookie);
    bp_buffer reply = {.allocator = provider->allocator};
    bp_ipc_put_process_info(&reply, command, &info);
    send_reply(peer, &reply);
}

static void execute(bp_connection *peer, const bp_ipc_message *message)
{
    uint16_t command = message->command;
    if (command >= BP_IPC_COLLECT_1 && command <= BP_IPC_COLLECT_5)
        collect(peer, message);
    else if (command == BP_IPC_STOP)
        stop(peer, message->payload);
    else if (command == BP_IPC_RESUME)
        resume(peer);
    else if (command == BP_IPC_PROCESS_INFO_1 || command == BP_IPC_PROCESS_INFO_2 ||
             command == BP_IPC_PROCESS_INFO_3)
        describe_process(peer, command);
    else
        refuse(peer, BP_IPC_UNKNOWN_COMMAND);
}

/* ---- Connections ---- */

static void on_data(void *user, const uint8_t *bytes, size_t size)
{
    bp_connection *peer = user;
    if (peer->has_command)
        return;
    bp_buffer_put(&peer->bytes, bytes, size);
    bp_ipc_message message;
    int status = peer->bytes.failed
                     ? -ENOMEM
                     : bp_ipc_read_message(peer->bytes.bytes, peer->bytes.size, &message);
    if (status == -EAGAIN)
        return;
    peer->has_command = true;
    if (status < 0) {
        refuse(peer, code_of(status));
        return;
    }
    peer->provider->has_had_command = true;
    if (peer->is_idle) {
        peer->is_idle = peer->port->is_connected = false;
        peer->port->retry_delay_ns = BP_FIRST_RETRY_NS;
    }
    execute(peer, &message);
}

static void on_end(void *user, int status)
{
    (void)status;
    bp_connection_drop(user);
}

bp_connection *bp_next_connection(const bp_provider *provider, const bp_connection *peer)
{
    return bp_list_next(&provider->connections, peer ? &peer->link : &provider->connections);
}

bp_connection *bp_connection_add(bp_provider *provider, bp_stream *stream)
{
    if (provider->connection_count == BP_MAX_CONNECTIONS) {
        bp_connection *oldest = bp_next_connection(provider, NULL);
        while (oldest->is_idle)
            oldest = bp_next_connection(provider, oldest);
        bp_connection_drop(oldest);
    }
    bp_connection *peer = bp_allocate(provider->allocator, sizeof *peer);
    if (!peer) {
        bp_stream_destroy(stream);
        return NULL;
    }
    *peer = (bp_connection){
        .provider = provider, .stream = stream, .bytes.allocator = provider->allocator};
    bp_list_append(&provider->connections, &peer->link);
    provider->connection_count++;
    bp_stream_set_handlers(stream, &(bp_stream_handlers){.on_data = on_data, .on_end = on_end},
                           peer);
    return peer;
}
