#include "server/cli/target_source.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "server/cli/messages.h"
#include "server/cli/stop_requests.h"
#include "server/live/caretaker.h"
#include "server/live/launch.h"
#include "server/live/processes.h"
#include "server/live/session.h"
#include "transport/address.h"
#include "transport/endpoint.h"
#include "transport/uv_loop.h"
#include "transport/websocket_listener.h"

#define ORPHAN_PATIENCE_MS 5000

static void on_arrival(void *user, const live_peer *peer)
{
    cli_source *source = user;
    const char *name = source->target->name;
    bool wanted = !name || live_command_is_named(live_target_identity(peer->target)->command, name);
    if (!wanted || !source->on_process(source->user, peer->target))
        live_resume(peer->target);
}

static void on_accept(void *user, bp_stream *stream)
{
    live_hub_adopt(((cli_source *)user)->hub, stream, NULL);
}

static int listen_on(cli_source *source, uv_loop_t *loop, const char *address, bp_error *error)
{
    bp_address parsed;
    int status = bp_address_parse(address, &parsed, error);
    if (status != 0)
        return status;
    if (!source->hub)
        source->hub =
            live_hub_create(loop, &(live_hub_handlers){.on_arrival = on_arrival, .user = source});
    if (parsed.kind == BP_ADDRESS_WEBSOCKET)
        return bp_websocket_listen(loop, address, &source->target->guard.http, on_accept, source,
                                   &source->listener, error);
    if (!bp_address_is_local(&parsed))
        return bp_fail(error, -EPERM,
                       "anyone could connect to %s, since plain TCP has no access token; listen on "
                       "127.0.0.1, or on a ws:// address",
                       address);
    return bp_socket_listen(bp_uv_transport(loop), address, on_accept, source, &source->listener,
                            error);
}

/* The path goes into a list that is split at commas and semicolons, and children change folder. */
static int listen_for_child(cli_source *source, uv_loop_t *loop, bp_error *error)
{
    const char *folders[] = {bp_endpoint_directory(), "/tmp"};
    uint64_t number = (uint64_t)getpid();
    uv_random(NULL, NULL, &number, sizeof number, 0, NULL);
    int status = -ENOENT;
    for (size_t index = 0; index < BP_COUNT_OF(folders) && status != 0; index++) {
        if (folders[index][0] != '/' || strpbrk(folders[index], ",;"))
            continue;
        bp_buffer path = {0};
        bp_buffer_printf(&path, "%s/blockpipe-%016" PRIx64, folders[index], number);
        status = listen_on(source, loop, bp_buffer_text(&path), error);
        bp_buffer_fini(&path);
    }
    return status;
}

static void on_child_exit(uv_process_t *child, int64_t status, int signal_number)
{
    cli_source *source = child->data;
    source->child_is_running = false;
    source->child_exit_ms = uv_now(child->loop);
    source->child_status = signal_number != 0 ? 128 + signal_number : (int)status;
    source->on_child_exit(source->user);
}

static int launch(cli_source *source, uv_loop_t *loop, bp_error *error)
{
    int status = listen_for_child(source, loop, error);
    if (status != 0)
        return status;
    live_launch_options options = {.command = source->target->launch,
                                   .socket_path = source->listener->address,
                                   .session = &source->target->session,
                                   .own_session = source->shields_child,
                                   .on_exit = on_child_exit};
    memcpy(options.streams, source->child_streams, sizeof options.streams);
    status = live_launch(loop, &source->child, &options, error);
    source->child.data = source;
    source->child_is_running = status == 0;
    if (status == 0 && source->shields_child)
        live_relay_start(&source->relay, loop, source->child.pid);
    return status;
}

static int find(const cli_target *target, uv_loop_t *loop, live_target **found, bp_error *error)
{
    if (target->socket) {
        *found = live_target_at(loop, target->socket, 0);
        return 0;
    }
    live_process named = {.pid = target->pid};
    int status = target->name ? live_find_name(target->name, &named, error) : 0;
    if (status == 0)
        status = live_target_of_pid(loop, named.pid, found, error);
    live_process_fini(&named);
    return status;
}

int cli_source_start(cli_source *source, uv_loop_t *loop, bp_error *error)
{
    if (source->target->launch)
        return launch(source, loop, error);
    if (source->target->listen) {
        int status = listen_on(source, loop, source->target->listen, error);
        if (status == 0)
            cli_note("Listening on %s", source->listener->address);
        return status;
    }
    live_target *process = NULL;
    int status = find(source->target, loop, &process, error);
    if (status == 0)
        source->on_process(source->user, process);
    live_target_release(process);
    return status;
}

void cli_source_close(cli_source *source)
{
    bool leaves_descendants = source->child.data && live_reap_orphans(&source->child);
    char *socket_path = leaves_descendants ? bp_copy_string(NULL, source->listener->address) : NULL;
    bp_listener_destroy(source->listener);
    live_hub_destroy(source->hub);
    live_relay_close(&source->relay);
    if (socket_path)
        live_leave_caretaker(socket_path);
    bp_free(NULL, socket_path);
    if (source->child.data)
        uv_close((uv_handle_t *)&source->child, NULL);
}

bool cli_source_awaits_orphans(const cli_source *source)
{
    return source->child.data && live_reap_orphans(&source->child) && !source->child_is_running &&
           uv_now(source->child.loop) - source->child_exit_ms < ORPHAN_PATIENCE_MS;
}

void cli_source_signal_child(const cli_source *source, int signal_number)
{
    if (signal_number == SIGINT && source->relay.group != 0)
        kill(-source->relay.group, SIGINT);
    else if (source->child_is_running && !(signal_number == SIGINT && cli_is_in_foreground()))
        live_signal_tree(&source->child, signal_number);
}
