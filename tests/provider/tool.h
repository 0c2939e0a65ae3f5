/* A diagnostics client on plain sockets. While it waits, it lets the rig serve. */
#ifndef TESTS_PROVIDER_TOOL_H
#define TESTS_PROVIDER_TOOL_H

#include "schema/ipc.h"
#include "server/profile/store.h"
#include "tests/provider/rig.h"

#define SAMPLE_PROVIDER "Microsoft-DotNETCore-SampleProfiler"

typedef struct {
    int socket;
    bp_buffer received; /* and not yet taken */
    bool is_ended;
    uint64_t session_id;
    profile_store *store;
} tool;

/* Tools live until the test ends. */
tool *tool_on(int socket);
tool *tool_connect_to(pid_t pid);
tool *tool_connect(void); /* to this process */
void tool_close(tool *client);

const char *endpoint_path(pid_t pid); /* NULL if there is none */

/* Empties the buffer. */
void tool_send(tool *client, bp_buffer *message);

/* Takes what has arrived, without waiting. Gives whether the peer has closed. */
bool tool_receive(tool *client);

/* Waits for the reply. Its payload lives until the test ends. False if the peer closes instead. */
bool tool_try_reply(tool *client, bp_ipc_message *reply);
bp_ipc_message tool_reply(tool *client);
void assert_refusal(tool *client, uint32_t code);

/* Sends CollectTracing for samples and, unless `arguments` is NULL, Blockpipe's records. */
void tool_ask(tool *client, const char *arguments);
void tool_await_session(tool *client);

/* Connects, asks and waits. */
tool *tool_collect(const char *arguments);

/* Sends StopTracing on a new connection, and waits for the reply. */
void tool_request_stop(const tool *client);

/* The profile so far, and the one at the end of the stream. They live until the test ends. */
profile *tool_peek(tool *client);
profile *tool_read_to_end(tool *client);
profile *tool_stop(tool *client);

/* Passes what has arrived to the store. */
profile_progress tool_progress(tool *client);

#endif
