#include "server/live/source.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/live/caretaker.h"
#include "server/live/dotnet_command.h"
#include "server/live/processes.h"
#include "server/live/procfs.h"
#include "server/live/remote_python.h"
#include "server/live/session.h"
#include "server/support/format.h"
#include "transport/address.h"
#include "transport/endpoint.h"
#include "transport/uv_loop.h"
#include "transport/websocket_listener.h"

#define ORPHAN_PATIENCE_MS 5000
#define CONNECT_PATIENCE_MS 2000
#define COMMAND_SCAN_MS 1000 /* its descendants connect, so a scan finds only the odd one */
#define START_PATIENCE_MS 3000
#define START_LOOK_MS 10

/* ---- Processes that connect ---- */

static uint64_t find_socket(uint64_t pid)
{
    live_sockets sockets = {0};
    uint64_t socket = live_sockets_find(&sockets, pid);
    live_sockets_fini(&sockets);
    return socket;
}

/* It connects so late that it was offered through its socket. After an exec it has another. */
static bool was_offered(const live_source *source, uint64_t pid)
{
    for (size_t index = 0; index < source->family.members.count; index++) {
        const live_relative *member = &source->family.members.items[index];
        if (member->pid == pid)
            return member->socket != 0 && member->socket == find_socket(pid);
    }
    return false;
}

static void on_arrival(void *user, const live_peer *peer)
{
    live_source *source = user;
    const char *name = source->choice->name;
    const live_identity *process = live_target_identity(peer->target);
    bool wanted =
        name ? live_command_is_named(process->command, name) : !was_offered(source, process->pid);
    if (!wanted || !source->on_process(source->user, peer->target, false))
        live_resume(peer->target);
}

/* A command's socket is open to all, since its descendants may become any user. */
static bool admit_to_command(live_source *source, uint64_t pid)
{
    procfs_status status;
    if (!procfs_read_status(pid, &status) ||
        (status.user != geteuid() && !procfs_descends_from(pid, (uint64_t)getpid())))
        return false;
    live_family_add(&source->family, pid, 0)->is_settled = true;
    return true;
}

static void on_accept(void *user, bp_stream *stream)
{
    live_source *source = user;
    if (!source->choice->command || admit_to_command(source, stream->peer_pid))
        live_hub_adopt(source->hub, stream, NULL);
    else
        bp_stream_destroy(stream);
}

static int listen_on(live_source *source, const char *address, bp_error *error)
{
    uv_loop_t *loop = source->loop;
    bp_address parsed;
    int status = bp_address_parse(address, &parsed, error);
    if (status != 0)
        return status;
    if (!source->hub)
        source->hub =
            live_hub_create(loop, &(live_hub_handlers){.on_arrival = on_arrival, .user = source});
    if (parsed.kind == BP_ADDRESS_WEBSOCKET)
        return bp_websocket_listen(loop, address, source->choice->http, on_accept, source,
                                   &source->listener, error);
    if (!bp_address_is_local(&parsed))
        return bp_fail(error, -EPERM,
                       "anyone could connect to %s, since plain TCP has no access token; listen on "
                       "127.0.0.1, or on a ws:// address",
                       address);
    return bp_socket_listen(bp_uv_transport(loop), address, on_accept, source, &source->listener,
                            error);
}

/* ---- A command ---- */

/* The path goes into a list that is split at commas and semicolons, and children change folder. */
static int listen_for_command(live_source *source, bp_error *error)
{
    const char *folders[] = {bp_endpoint_directory(), "/tmp"};
    uint64_t number = (uint64_t)getpid();
    uv_random(NULL, NULL, &number, sizeof number, 0, NULL);
    int status = -ENOENT;
    for (size_t index = 0; index < BP_COUNT_OF(folders) && status != 0; index++) {
        if (folders[index][0] != '/' || strpbrk(folders[index], ",;"))
            continue;
        char *path = format_text("%s/blockpipe-%016" PRIx64, folders[index], number);
        status = listen_on(source, path, error);
        bp_free(NULL, path);
    }
    if (status == 0)
        chmod(source->listener->address, 0666);
    return status;
}

static void on_command_exit(uv_process_t *command, int64_t status, int signal_number)
{
    live_source *source = command->data;
    source->command_is_running = false;
    source->command_exit_ms = uv_now(command->loop);
    source->command_status = signal_number != 0 ? 128 + signal_number : (int)status;
    source->on_command_exit(source->user);
}

static int launch(live_source *source, bp_error *error)
{
    const live_choice *choice = source->choice;
    live_environment variables;
    live_environment_init(&variables);
    live_dotnet_command dotnet = {0};
    bool is_changed = choice->inject && live_dotnet_command_init(&dotnet, choice->command);
    int status = choice->inject && !is_changed ? live_environment_inject(&variables, error) : 0;
    if (status == 0 && (status = listen_for_command(source, error)) == 0) {
        live_environment_connect(&variables, source->listener->address,
                                 dotnet.only_launchers_connect ? LIVE_LAUNCHER_PORTS
                                                               : "DOTNET_DiagnosticPorts");
        live_environment_count(&variables, source->session);
        if ((source->command_is_sdk = dotnet.only_launchers_connect))
            live_environment_set(&variables, LIVE_TEST_HOST_PATIENCE, "60000");
        char **command = is_changed ? dotnet.words.items : choice->command;
        status = live_launch(source->loop, &source->command,
                             &(live_launch_options){command, &variables, choice->command_streams,
                                                    choice->shields_command, on_command_exit},
                             error);
        source->command.data = source;
    }
    live_dotnet_command_fini(&dotnet);
    live_environment_fini(&variables);
    source->command_is_running = status == 0;
    if (status == 0 && choice->shields_command)
        live_relay_start(&source->relay, source->loop, source->command.pid);
    /* The command's orphans become our own children. */
    source->family.reaper = (uint64_t)getpid();
    live_family_add(&source->family, source->family.reaper, 0)->is_settled = true;
    return status;
}

/* ---- Processes that listen ---- */

/* Only a socket that is new to us counts: after an exec, a process has another. */
static int offer(live_source *source, live_relative *member, bool is_chosen, bp_error *error)
{
    live_process process;
    int status = live_find_pid(member->pid, &process, error);
    if (status != 0)
        return status;
    if (process.socket != member->socket) {
        member->socket = process.socket;
        live_target *target = live_target_of_process(source->loop, &process);
        source->on_process(source->user, target, is_chosen);
        live_target_release(target);
    }
    live_process_fini(&process);
    return 0;
}

static bool has_offered(const live_source *source)
{
    for (size_t index = 0; index < source->family.members.count; index++)
        if (source->family.members.items[index].socket != 0)
            return true;
    return false;
}

static int offer_or_inject(live_source *source, live_relative *member, bool is_chosen,
                           bp_error *error)
{
    int status = offer(source, member, is_chosen, error);
    if (status == -ENOTSOCK && source->choice->inject &&
        (status = live_inject_process(member->pid, error)) == 0)
        status = offer(source, member, is_chosen, error);
    return status;
}

/* Those that come later are forked from these, or were not started to be attached to. */
static void inject_descendants(live_source *source)
{
    live_family_scan(&source->family, uv_now(source->loop));
    for (size_t index = 0; index < source->family.members.count; index++) {
        live_relative *member = &source->family.members.items[index];
        bp_error error;
        int status = member->socket ? 0 : offer_or_inject(source, member, false, &error);
        if (status != 0 && status != -ENOTSOCK)
            source->tell(source->user, LIVE_WARNING, "a descendant is not recorded: %s",
                         error.message);
    }
}

static bool has_listener(live_source *source, uint64_t pid)
{
    live_sockets sockets = {0};
    bool has_one = live_sockets_find(&sockets, pid) != 0;
    if (source->choice->children) {
        live_family_scan(&source->family, uv_now(source->loop));
        for (size_t index = 0; index < source->family.members.count; index++)
            has_one |= live_sockets_find(&sockets, source->family.members.items[index].pid) != 0;
    }
    live_sockets_fini(&sockets);
    return has_one;
}

/* In `PROGRAM & blockpipe top -p $!`, the program has hardly begun. */
static void await_start(live_source *source, uint64_t pid)
{
    while (!source->choice->inject && bp_endpoint_age_ms(pid) < START_PATIENCE_MS &&
           procfs_read_status(pid, &(procfs_status){0}) && !has_listener(source, pid)) {
        uv_sleep(START_LOOK_MS);
        uv_update_time(source->loop);
    }
}

/* A process without a provider will do as the root of a tree in which some have one. */
static int attach(live_source *source, const uint64_t *pids, size_t count, bp_error *error)
{
    source->root = pids[0];
    int status = 0;
    for (size_t index = 0; index < count; index++) {
        live_family_add(&source->family, pids[index], 0);
        await_start(source, pids[index]); /* which may move the members */
        live_relative *member = live_family_add(&source->family, pids[index], 0);
        int own_status = offer_or_inject(source, member, true, error);
        if (own_status != 0 && (own_status != -ENOTSOCK || !source->choice->children))
            return own_status;
        status = own_status != 0 ? own_status : status;
    }
    if (source->choice->inject && source->choice->children)
        inject_descendants(source);
    live_source_look_around(source);
    return has_offered(source) ? 0 : status;
}

static int attach_by_name(live_source *source, bp_error *error)
{
    live_process named = {0};
    int status = live_find_name(source->choice->name, source->choice->children, &named, error);
    if (status == 0)
        status = attach(source, &named.pid, 1, error);
    live_process_fini(&named);
    return status;
}

/* ---- Descendants ---- */

static bool has_runtime(uint64_t pid)
{
    char *runtime = procfs_runtime(pid);
    bool known = strcmp(runtime, "unknown") != 0;
    bp_free(NULL, runtime);
    return known;
}

/* One that has a provider should have connected by now, or be listening. */
static void account_for(live_source *source, live_relative *member)
{
    bp_error error;
    /* It listens a moment before it connects, and only that way gives its start. */
    if (source->choice->command && !member->was_listening &&
        (member->was_listening = find_socket(member->pid) != 0))
        return;
    member->is_settled = true;
    if (member->socket != 0 || !has_runtime(member->pid) ||
        procfs_environment_mentions(member->pid, "BLOCKPIPE_REWRITER=")) /* a launcher's helper */
        return;
    if (offer(source, member, false, &error) != 0)
        source->tell(source->user, LIVE_WARNING, "a descendant is not recorded: %s", error.message);
    else if (source->choice->command)
        source->tell(source->user, LIVE_WARNING,
                     "process %" PRIu64 " did not connect, so its start is not recorded; let it "
                     "inherit DOTNET_DiagnosticPorts, and reach %s",
                     member->pid, source->listener->address);
}

void live_source_look_around(live_source *source)
{
    const live_choice *choice = source->choice;
    if (choice->command ? choice->name || source->command_is_sdk : !choice->children)
        return;
    uint64_t now_ms = uv_now(source->loop);
    if (!choice->command || now_ms - source->scanned_ms >= COMMAND_SCAN_MS)
        live_family_scan(&source->family, source->scanned_ms = now_ms);
    live_sockets sockets = {0};
    for (size_t index = 0; index < source->family.members.count; index++) {
        live_relative *member = &source->family.members.items[index];
        uint64_t socket = choice->command ? 0 : live_sockets_find(&sockets, member->pid);
        if (socket != 0 && socket != member->socket)
            offer(source, member, false, NULL);
        if (!member->is_settled && now_ms - member->found_ms >= CONNECT_PATIENCE_MS)
            account_for(source, member);
    }
    live_sockets_fini(&sockets);
}

/* ---- The whole ---- */

int live_source_start(live_source *source, bp_error *error)
{
    const live_choice *choice = source->choice;
    if (choice->command)
        return launch(source, error);
    if (choice->listen)
        return listen_on(source, choice->listen, error);
    if (choice->pids)
        return attach(source, choice->pids, choice->pid_count, error);
    if (choice->name)
        return attach_by_name(source, error);
    live_target *target = choice->process ? live_target_retain(choice->process)
                                          : live_target_at(source->loop, choice->socket);
    source->on_process(source->user, target, true);
    live_target_release(target);
    return 0;
}

void live_source_close(live_source *source)
{
    bool leaves_descendants = source->command.data && live_reap_orphans(&source->command);
    char *socket_path = leaves_descendants ? bp_copy_string(NULL, source->listener->address) : NULL;
    bp_listener_destroy(source->listener);
    live_hub_destroy(source->hub);
    signal_set_close(&source->relay.signals);
    live_family_fini(&source->family);
    if (socket_path)
        live_leave_caretaker(socket_path);
    bp_free(NULL, socket_path);
    if (source->command.data)
        uv_close((uv_handle_t *)&source->command, NULL);
}

/* What a command leaves behind may be about to connect. */
bool live_source_expects_more(const live_source *source)
{
    if (!source->command.data)
        return source->choice->children && procfs_read_status(source->root, &(procfs_status){0});
    bool has_descendants = live_reap_orphans(&source->command);
    return source->command_is_running ||
           (has_descendants && uv_now(source->loop) - source->command_exit_ms < ORPHAN_PATIENCE_MS);
}

void live_source_signal(const live_source *source, int signal_number)
{
    if (signal_number == SIGINT && source->relay.group != 0)
        kill(-source->relay.group, SIGINT);
    else if (source->command_is_running && !(signal_number == SIGINT && live_is_in_foreground()))
        live_signal_tree(&source->command, signal_number);
}
