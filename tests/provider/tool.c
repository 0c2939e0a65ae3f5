#include "tests/provider/tool.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "tests/support/fixture.h"

void tool_close(tool *client)
{
    if (client->socket >= 0)
        close(client->socket);
    client->socket = -1;
    bp_buffer_fini(&client->received);
    profile_store_destroy(client->store);
    client->store = NULL;
}

static void destroy_tool(void *client)
{
    tool_close(client);
    free(client);
}

tool *tool_on(int socket)
{
    ck_assert_int_ge(socket, 0);
    tool *client = bp_allocate(NULL, sizeof *client);
    client->socket = socket;
    return test_defer(destroy_tool, client);
}

const char *endpoint_path(pid_t pid)
{
    glob_t found;
    const char *pattern = test_format("%s/dotnet-diagnostic-%d-*-socket", test_directory(), pid);
    if (glob(pattern, 0, NULL, &found) != 0)
        return NULL;
    const char *path = test_format("%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

tool *tool_connect_to(pid_t pid)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    const char *path = endpoint_path(pid);
    ck_assert_ptr_nonnull(path);
    snprintf(name.sun_path, sizeof name.sun_path, "%s", path);
    tool *client = tool_on(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    rig_serve_until(connect(client->socket, (struct sockaddr *)&name, sizeof name) == 0);
    return client;
}

tool *tool_connect(void)
{
    return tool_connect_to(getpid());
}

void tool_send(tool *client, bp_buffer *message)
{
    if (send(client->socket, message->bytes, message->size, MSG_NOSIGNAL) < 0)
        ck_assert_msg(errno == EPIPE || errno == ECONNRESET, "send: %s", strerror(errno));
    bp_buffer_fini(message);
}

bool tool_receive(tool *client)
{
    static uint8_t bytes[1 << 16];
    while (!client->is_ended) {
        ssize_t size = recv(client->socket, bytes, sizeof bytes, MSG_DONTWAIT);
        if (size < 0 && errno == EAGAIN)
            break;
        client->is_ended = size <= 0;
        if (size > 0)
            bp_buffer_put(&client->received, bytes, (size_t)size);
    }
    return client->is_ended;
}

bool tool_try_reply(tool *client, bp_ipc_message *reply)
{
    bp_buffer *received = &client->received;
    rig_serve_until(tool_receive(client) ||
                    bp_ipc_read_message(received->bytes, received->size, reply) != -EAGAIN);
    if (bp_ipc_read_message(received->bytes, received->size, reply) != 0)
        return false;
    reply->payload.next = test_keep(bp_copy(NULL, reply->payload.next, reply->payload.left));
    bp_buffer_consume(received, reply->size);
    return true;
}

bp_ipc_message tool_reply(tool *client)
{
    bp_ipc_message reply = {0};
    ck_assert_msg(tool_try_reply(client, &reply), "the provider closed without a reply");
    return reply;
}

void assert_refusal(tool *client, uint32_t code)
{
    bp_ipc_message reply = tool_reply(client);
    ck_assert_uint_eq(reply.command, BP_IPC_ERROR);
    ck_assert_uint_eq(bp_cursor_u32(&reply.payload), code);
    rig_serve_until(tool_receive(client));
}

void tool_ask(tool *client, const char *arguments)
{
    bp_ipc_collect collect = {.buffer_megabytes = 256, .stacks = true};
    collect.rundown_keywords = arguments ? 0 : BP_IPC_DEFAULT_RUNDOWN;
    bp_ipc_collect_add(&collect, SAMPLE_PROVIDER, 0, 4, "");
    if (arguments)
        bp_ipc_collect_add(&collect, "Blockpipe", 0, 4, arguments);
    bp_buffer message = {0};
    bp_ipc_put_collect(&message, &collect, 0);
    bp_ipc_collect_fini(&collect);
    tool_send(client, &message);
}

void tool_await_session(tool *client)
{
    bp_ipc_message reply = tool_reply(client);
    ck_assert_uint_eq(reply.command, BP_IPC_SUCCESS);
    client->session_id = bp_cursor_u64(&reply.payload);
    ck_assert_uint_ne(client->session_id, 0);
}

tool *tool_collect(const char *arguments)
{
    tool *client = tool_connect();
    tool_ask(client, arguments);
    tool_await_session(client);
    return client;
}

void tool_request_stop(const tool *client)
{
    tool *stopper = tool_connect();
    bp_buffer message = {0};
    bp_ipc_put_u64(&message, BP_IPC_STOP, client->session_id);
    tool_send(stopper, &message);
    bp_ipc_message reply = tool_reply(stopper);
    ck_assert_uint_eq(reply.command, BP_IPC_SUCCESS);
    ck_assert_uint_eq(bp_cursor_u64(&reply.payload), client->session_id);
    tool_close(stopper);
}

profile_progress tool_progress(tool *client)
{
    bp_error error = {0};
    tool_receive(client);
    if (!client->store)
        client->store = profile_store_create(false);
    if (profile_store_feed(client->store, client->received.bytes, client->received.size, &error) <
        0)
        ck_abort_msg("%s", error.message);
    bp_buffer_clear(&client->received);
    return profile_store_progress(client->store);
}

profile *tool_peek(tool *client)
{
    rig_serve_until(tool_progress(client).started);
    return keep_profile(profile_store_query(client->store, NULL));
}

profile *tool_read_to_end(tool *client)
{
    rig_serve_until(tool_receive(client));
    profile *result = tool_peek(client);
    tool_close(client);
    return result;
}

profile *tool_stop(tool *client)
{
    tool_request_stop(client);
    return tool_read_to_end(client);
}
