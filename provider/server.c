#include "provider/server.h"

#include <errno.h>
#include <stdio.h>
#include <strings.h>

#include "provider/output.h"
#include "provider/session.h"
#include "transport/endpoint.h"

#define FIRST_RETRY_NS (10 * BP_MILLISECOND)
#define LONGEST_RETRY_NS (500 * BP_MILLISECOND)

/* An address to which one idle connection is kept open. */
typedef struct {
    bp_link link;
    bool awaits_resume;
    bool is_connected;
    uint64_t retry_at_ns;
    uint64_t retry_delay_ns;
    char address[];
} port;

/* A connection that serves one command. */
typedef struct {
    bp_link link;
    bp_provider *provider;
    bp_stream *stream;
    port *port;   /* NULL if it was accepted */
    bool is_idle; /* it is its port's open connection */
    bool has_command;
    uint64_t stopping_id; /* the session whose end it waits for */
    bp_buffer bytes;      /* the command, and then the reply */
} connection;

static void back_off(port *waiting)
{
    waiting->retry_at_ns = bp_platform_now_ns() + waiting->retry_delay_ns;
    waiting->retry_delay_ns = bp_earlier(waiting->retry_delay_ns / 4 * 5, LONGEST_RETRY_NS);
}

static void drop(connection *peer)
{
    if (peer->is_idle) {
        peer->port->is_connected = false;
        back_off(peer->port);
    }
    bp_list_remove(&peer->link);
    peer->provider->connection_count--;
    bp_stream_destroy(peer->stream);
    bp_buffer_fini(&peer->bytes);
    bp_free(peer->provider->allocator, peer);
}

/* ---- Commands ---- */

static void send_reply(connection *peer, bp_buffer *reply)
{
    if (reply->failed || bp_stream_write(peer->stream, reply->bytes, reply->size) < 0 ||
        bp_stream_queued_bytes(peer->stream) == 0)
        drop(peer);
    else
        bp_stream_finish(peer->stream);
    bp_buffer_fini(reply);
}

static void refuse(connection *peer, uint32_t code)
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

static void collect(connection *peer, const bp_ipc_message *message)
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
    drop(peer);
}

/* The reply waits for the last snapshot, so that nothing done after it is counted. */
static void answer_stop_if_done(connection *peer)
{
    const bp_session *session = bp_output_find(peer->provider, peer->stopping_id);
    if (session && session->state < BP_SESSION_CLOSING)
        return;
    bp_buffer reply = {.allocator = peer->provider->allocator};
    bp_ipc_put_u64(&reply, BP_IPC_SUCCESS, peer->stopping_id);
    peer->stopping_id = 0;
    send_reply(peer, &reply);
}

static void stop(connection *peer, bp_cursor payload)
{
    peer->stopping_id = bp_cursor_u64(&payload);
    if (payload.failed) {
        refuse(peer, BP_IPC_BAD_ENCODING);
        return;
    }
    bp_session *session = bp_output_find(peer->provider, peer->stopping_id);
    if (session && !session->stream) { /* a recording is not a tool's to end */
        peer->stopping_id = 0;
        refuse(peer, BP_IPC_INVALID_ARGUMENT);
        return;
    }
    if (session)
        bp_session_stop(session, true);
    answer_stop_if_done(peer);
}

static void resume(connection *peer)
{
    if (peer->port)
        peer->port->awaits_resume = false;
    else
        peer->provider->listener_awaits_resume = false;
    bp_buffer reply = {.allocator = peer->provider->allocator};
    bp_ipc_put_u32(&reply, BP_IPC_SUCCESS, 0);
    send_reply(peer, &reply);
}

static void describe_process(connection *peer, uint16_t command)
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

static void execute(connection *peer, const bp_ipc_message *message)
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
    connection *peer = user;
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
        peer->port->retry_delay_ns = FIRST_RETRY_NS;
    }
    execute(peer, &message);
}

static void on_end(void *user, int status)
{
    (void)status;
    drop(user);
}

static connection *next_connection(const bp_provider *provider, const connection *peer)
{
    return bp_list_next(&provider->connections, peer ? &peer->link : &provider->connections);
}

static connection *add_connection(bp_provider *provider, bp_stream *stream)
{
    if (provider->connection_count == BP_MAX_CONNECTIONS) {
        connection *oldest = next_connection(provider, NULL);
        while (oldest->is_idle)
            oldest = next_connection(provider, oldest);
        drop(oldest);
    }
    connection *peer = bp_allocate(provider->allocator, sizeof *peer);
    if (!peer) {
        bp_stream_destroy(stream);
        return NULL;
    }
    *peer = (connection){
        .provider = provider, .stream = stream, .bytes.allocator = provider->allocator};
    bp_list_append(&provider->connections, &peer->link);
    provider->connection_count++;
    bp_stream_set_handlers(stream, &(bp_stream_handlers){.on_data = on_data, .on_end = on_end},
                           peer);
    return peer;
}

static void on_accept(void *user, bp_stream *stream)
{
    add_connection(user, stream);
}

/* ---- Reverse connections ---- */

static port *next_port(const bp_provider *provider, const port *current)
{
    return bp_list_next(&provider->ports, current ? &current->link : &provider->ports);
}

static int connect_port(bp_provider *provider, port *target, bp_error *error)
{
    bp_stream *stream = NULL;
    int status =
        bp_stream_connect(bp_loop_transport(provider->loop), target->address, &stream, error);
    connection *peer = status < 0 ? NULL : add_connection(provider, stream);
    if (!peer) {
        back_off(target);
        return status;
    }
    peer->port = target;
    peer->is_idle = target->is_connected = true;
    bp_ipc_advertisement advertisement = {.pid = provider->facts.pid};
    memcpy(advertisement.cookie, provider->facts.cookie, sizeof advertisement.cookie);
    bp_buffer message = {.allocator = provider->allocator};
    bp_ipc_put_advertisement(&message, &advertisement);
    if (message.failed || bp_stream_write(stream, message.bytes, message.size) < 0)
        drop(peer);
    bp_buffer_fini(&message);
    return 0;
}

/* Of `suspend`, the default, and `nosuspend` the first counts. */
static bool says_suspend(const char *tags)
{
    for (; *tags == ','; tags += strcspn(tags, ",;")) {
        tags += 1 + strspn(tags + 1, " ");
        if (strncasecmp(tags, "suspend", strlen("suspend")) == 0)
            return true;
        if (strncasecmp(tags, "nosuspend", strlen("nosuspend")) == 0)
            return false;
    }
    return true;
}

static void add_port(bp_provider *provider, const char *text, bool may_suspend)
{
    size_t size = strcspn(text, ",;");
    port *added = size > 0 ? bp_allocate(provider->allocator, sizeof *added + size + 1) : NULL;
    if (!added)
        return;
    memcpy(added->address, text, size);
    added->awaits_resume = may_suspend && says_suspend(text + size);
    added->retry_delay_ns = FIRST_RETRY_NS;
    bp_error error;
    int status = connect_port(provider, added, &error);
    if (status == -EINVAL || status == -ENAMETOOLONG || status == -ENOTSUP) {
        bp_warn(provider, &error);
        bp_free(provider->allocator, added);
        return;
    }
    bp_list_append(&provider->ports, &added->link);
}

/* ---- The server ---- */

void bp_server_open(bp_provider *provider, bool may_suspend)
{
    const char *enabled = bp_platform_variable("DOTNET_EnableDiagnostics");
    if (enabled && strcmp(enabled, "0") == 0)
        return;
    bp_error error;
    if (!provider->options.no_listener &&
        bp_loop_listen(provider->loop, on_accept, provider, &provider->listener, &error) < 0) {
        bp_fail(&error, 0, "tools cannot attach to this process: %s", error.message);
        bp_warn(provider, &error);
    }
    if (provider->listener)
        provider->label = bp_platform_add_label(provider->options.runtime_name,
                                                provider->options.runtime_version);
    const char *suspend = bp_platform_variable("DOTNET_DefaultDiagnosticPortSuspend");
    provider->listener_awaits_resume =
        may_suspend && provider->listener && suspend && strcmp(suspend, "1") == 0;
    const char *ports = provider->options.ports;
    for (size_t count = 0; ports && *ports && count < BP_MAX_PORTS; count++) {
        add_port(provider, ports, may_suspend);
        ports += strcspn(ports, ";");
        ports += *ports != 0;
    }
}

uint64_t bp_server_step(bp_provider *provider, uint64_t now_ns)
{
    for (connection *next = next_connection(provider, NULL), *peer; (peer = next);) {
        next = next_connection(provider, peer);
        if (peer->stopping_id)
            answer_stop_if_done(peer);
    }
    uint64_t due_ns = BP_NEVER;
    for (port *current = NULL; (current = next_port(provider, current));) {
        if (!current->is_connected && current->retry_at_ns <= now_ns)
            connect_port(provider, current, NULL);
        if (!current->is_connected)
            due_ns = bp_earlier(due_ns, current->retry_at_ns);
    }
    return due_ns;
}

bool bp_server_is_suspended(const bp_provider *provider)
{
    for (const port *current = NULL; (current = next_port(provider, current));)
        if (current->awaits_resume)
            return true;
    return provider->listener_awaits_resume;
}

void bp_server_abandon(bp_provider *provider)
{
    if (provider->listener)
        bp_listener_abandon(provider->listener);
    for (const connection *peer = NULL; (peer = next_connection(provider, peer));)
        bp_stream_abandon(peer->stream);
}

void bp_server_stop_listening(bp_provider *provider)
{
    bp_listener_destroy(provider->listener);
    provider->listener = NULL;
    bp_platform_remove_label(provider->label);
    provider->label = NULL;
    for (connection *next = next_connection(provider, NULL), *peer; (peer = next);) {
        next = next_connection(provider, peer);
        if (peer->has_command)
            peer->port = NULL;
        else
            drop(peer);
    }
    for (port *first; (first = bp_list_take(&provider->ports));)
        bp_free(provider->allocator, first);
}

void bp_server_close(bp_provider *provider)
{
    bp_server_stop_listening(provider);
    for (connection *peer; (peer = bp_list_take(&provider->connections));)
        drop(peer);
}
