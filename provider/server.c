#include "provider/server.h"

#include <errno.h>
#include <strings.h>

#include "provider/connection.h"

/* ---- Reverse connections ---- */

static bp_port *next_port(const bp_provider *provider, const bp_port *current)
{
    return bp_list_next(&provider->ports, current ? &current->link : &provider->ports);
}

static int connect_port(bp_provider *provider, bp_port *target, bp_error *error)
{
    bp_stream *stream = NULL;
    int status =
        bp_stream_connect(bp_loop_transport(provider->loop), target->address, &stream, error);
    bp_connection *peer = status < 0 ? NULL : bp_connection_add(provider, stream);
    if (!peer) {
        bp_port_back_off(target);
        return status;
    }
    peer->port = target;
    peer->is_idle = target->is_connected = true;
    bp_ipc_advertisement advertisement = {.pid = provider->facts.pid};
    memcpy(advertisement.cookie, provider->facts.cookie, sizeof advertisement.cookie);
    bp_buffer message = {.allocator = provider->allocator};
    bp_ipc_put_advertisement(&message, &advertisement);
    if (message.failed || bp_stream_write(stream, message.bytes, message.size) < 0)
        bp_connection_drop(peer);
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

static void add_port(bp_provider *provider, const char *text, bp_opening opening)
{
    size_t size = strcspn(text, ",;");
    bp_port *added = size > 0 ? bp_allocate(provider->allocator, sizeof *added + size + 1) : NULL;
    if (!added)
        return;
    memcpy(added->address, text, size);
    added->retry_delay_ns = BP_FIRST_RETRY_NS;
    bp_error error;
    int status = connect_port(provider, added, &error);
    if (status == -EINVAL || status == -ENAMETOOLONG || status == -ENOTSUP ||
        status == -EPROTONOSUPPORT) {
        if (opening == BP_OPENING_FIRST)
            bp_warn(provider, &error);
        bp_free(provider->allocator, added);
        return;
    }
    /* A tool may yet start to listen, but a refused user stays refused. */
    bool may_come = opening == BP_OPENING_FIRST ? status != -EACCES
                                                : opening == BP_OPENING_AWAITED && status == 0;
    added->awaits_resume = may_come && says_suspend(text + size);
    bp_list_append(&provider->ports, &added->link);
}

/* ---- The server ---- */

static void on_accept(void *user, bp_stream *stream)
{
    bp_connection_add(user, stream);
}

static void start_listening(bp_provider *provider, bp_opening opening)
{
    bp_error error;
    if (bp_loop_listen(provider->loop, provider->options.beside_dotnet, on_accept, provider,
                       &provider->listener, &error) < 0 &&
        opening == BP_OPENING_FIRST) {
        bp_fail(&error, 0, "tools cannot attach to this process: %s", error.message);
        bp_warn(provider, &error);
    }
    if (!provider->listener)
        return;
    bp_platform_sweep();
    if (provider->options.beside_dotnet)
        return; /* the runtime is the one that is listed, and that waits to be resumed */
    provider->label =
        bp_platform_add_label(provider->options.runtime_name, provider->options.runtime_version);
    const char *suspend = bp_platform_variable("DOTNET_DefaultDiagnosticPortSuspend");
    provider->listener_awaits_resume =
        opening == BP_OPENING_FIRST && suspend && strcmp(suspend, "1") == 0;
}

void bp_server_open(bp_provider *provider, bp_opening opening)
{
    const char *enabled = bp_platform_variable("DOTNET_EnableDiagnostics");
    if (enabled && strcmp(enabled, "0") == 0)
        return;
    if (!provider->options.no_listener)
        start_listening(provider, opening);
    const char *ports = provider->options.ports;
    for (size_t count = 0; ports && *ports && count < BP_MAX_PORTS; count++) {
        add_port(provider, ports, opening);
        ports += strcspn(ports, ";");
        ports += *ports != 0;
    }
}

uint64_t bp_server_step(bp_provider *provider, uint64_t now_ns)
{
    for (bp_connection *next = bp_next_connection(provider, NULL), *peer; (peer = next);) {
        next = bp_next_connection(provider, peer);
        if (peer->stopping_id)
            bp_connection_answer_stop_if_done(peer);
    }
    uint64_t due_ns = BP_NEVER;
    for (bp_port *current = NULL; (current = next_port(provider, current));) {
        if (!current->is_connected && current->retry_at_ns <= now_ns)
            connect_port(provider, current, NULL);
        if (!current->is_connected)
            due_ns = bp_earlier(due_ns, current->retry_at_ns);
    }
    return due_ns;
}

bool bp_server_is_suspended(const bp_provider *provider)
{
    for (const bp_port *current = NULL; (current = next_port(provider, current));)
        if (current->awaits_resume)
            return true;
    return provider->listener_awaits_resume;
}

void bp_server_resume(bp_provider *provider)
{
    for (bp_port *current = NULL; (current = next_port(provider, current));)
        current->awaits_resume = false;
    provider->listener_awaits_resume = false;
}

/* At SIGTERM the program runs on beside this thread, and may close its descriptors. */
static long sweep(void *unused)
{
    (void)unused;
    bp_platform_sweep();
    return 0;
}

void bp_server_stop_listening(bp_provider *provider)
{
    if (provider->listener && provider->has_forked && provider->can_wake)
        bp_loop_call(provider->loop, sweep, NULL); /* of children that called exec */
    bp_listener_destroy(provider->listener);
    provider->listener = NULL;
    provider->listener_awaits_resume = false;
    bp_platform_remove_label(provider->label);
    provider->label = NULL;
    for (bp_connection *next = bp_next_connection(provider, NULL), *peer; (peer = next);) {
        next = bp_next_connection(provider, peer);
        if (peer->has_command && !peer->is_idle)
            peer->port = NULL;
        else
            bp_connection_drop(peer);
    }
    for (bp_port *first; (first = bp_list_take(&provider->ports));)
        bp_free(provider->allocator, first);
}

void bp_server_close(bp_provider *provider)
{
    bp_server_stop_listening(provider);
    for (bp_connection *peer; (peer = bp_list_take(&provider->connections));)
        bp_connection_drop(peer);
}
