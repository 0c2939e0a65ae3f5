/* Starts, stops, discards and restores recordings. */
#include <errno.h>
#include <inttypes.h>

#include "server/live/processes.h"
#include "server/live/session.h"
#include "server/support/units.h"
#include "server/web/routes.h"

typedef struct {
    live_target *target; /* retained */
    uint64_t pid, peer;
} choice;

static choice choose_peer(const live_peer *peer)
{
    return (choice){live_target_retain(peer->target), .peer = peer->id};
}

/* For a pid or a name that no local process has. Leaves `error` alone if no peer has it either. */
static int find_connected(const web_server *server, uint64_t pid, const char *name, choice *chosen,
                          bp_error *error)
{
    const live_peer *peer, *match = NULL;
    for (size_t position = 0; (peer = live_hub_next(server->hub, &position));) {
        const live_identity *identity = live_target_identity(peer->target);
        if (name ? !live_command_is_named(identity->command, name) : identity->pid != pid)
            continue;
        if (match)
            return bp_fail(error, -EEXIST, "several connected providers match; choose by peer=ID");
        match = peer;
    }
    if (match)
        *chosen = choose_peer(match);
    return match ? 0 : -ESRCH;
}

static int find_process(const web_server *server, uint64_t pid, const char *name, choice *chosen,
                        bp_error *error)
{
    live_process found = {0};
    int status =
        name ? live_find_name(name, false, &found, error) : live_find_pid(pid, &found, error);
    if (status == 0)
        *chosen = (choice){live_target_of_process(server->loop, &found), .pid = found.pid};
    live_process_fini(&found);
    /* Anyone can connect under any name, and must not stand in for several local processes. */
    if (status == 0 || status == -ENOTUNIQ)
        return status;
    return find_connected(server, pid, name, chosen, error);
}

/* False after failing the call. */
static bool choose_target(web_call *call, choice *chosen)
{
    uint64_t pid = 0, peer_id = 0;
    if (!web_count_parameter(call, "pid", &pid) || !web_count_parameter(call, "peer", &peer_id))
        return false;
    const char *name = web_parameter(call, "name");
    const live_peer *peer = live_hub_find(call->server->hub, peer_id);
    bp_error error;
    *chosen = (choice){0};
    if ((pid != 0) + (peer_id != 0) + (name != NULL) != 1)
        web_fail(call, 400, "name one process with pid=PID, name=NAME or peer=ID");
    else if (peer)
        *chosen = choose_peer(peer);
    else if (peer_id != 0)
        web_fail(call, 404, "that provider is no longer connected");
    else if (find_process(call->server, pid, name, chosen, &error) < 0)
        web_fail(call, 404, "%s", error.message);
    return chosen->target != NULL;
}

/* False after failing the call. */
static bool read_options(web_call *call, live_options *options)
{
    options->memory |= web_parameter(call, "memory") != NULL;
    const char *text = web_parameter(call, "interval");
    if (text && (!units_parse_duration(text, &options->interval_ns) || !options->interval_ns)) {
        web_fail(call, 400, "interval must be a time, such as 1ms");
        return false;
    }
    if (!(text = web_parameter(call, "counts")))
        return true;
    for (size_t index = 0; profile_counts_names[index]; index++) {
        live_choose_counts(options, (profile_counts)index);
        if (strcmp(text, profile_counts_names[index]) == 0)
            return true;
    }
    web_fail(call, 400, "counts must be none, calls or blocks");
    return false;
}

/* Releases the choice's target. */
static int start(web_server *server, choice chosen, const live_options *options,
                 uint64_t duration_ns, web_recording **recording, bp_error *error)
{
    char title[48] = "Connected provider";
    if (chosen.pid != 0)
        snprintf(title, sizeof title, "Process %" PRIu64, chosen.pid);
    int status = web_recording_create(server, title, duration_ns ? WEB_UNLISTED : WEB_LASTING,
                                      recording, error);
    if (status == 0) {
        (*recording)->pid = chosen.pid;
        (*recording)->peer = chosen.peer;
        web_recording_attach(*recording, chosen.target, options, duration_ns);
    }
    live_target_release(chosen.target);
    return status;
}

web_recording *web_attach(web_call *call, bool counts, bool memory, uint64_t duration_ns)
{
    live_options options = call->server->options.session;
    options.memory = memory;
    if (!counts)
        live_choose_counts(&options, PROFILE_COUNTS_NONE);
    web_recording *recording = NULL;
    choice chosen;
    bp_error error;
    if (read_options(call, &options) && choose_target(call, &chosen) &&
        start(call->server, chosen, &options, duration_ns, &recording, &error) < 0)
        web_fail(call, 507, "%s", error.message);
    return recording;
}

static void put_id(json_writer *json, const void *subject)
{
    json_put_count(json, "id", *(const uint64_t *)subject);
}

void web_respond_listed(web_call *call, web_recording *recording)
{
    bp_error error;
    if (web_list_recording(call->server, recording, &error) < 0)
        web_fail(call, 507, "%s", error.message);
    else
        web_respond_json(call, put_id, &recording->id);
}

void web_post_attach(web_call *call)
{
    web_recording *recording = web_attach(call, true, false, 0);
    if (recording)
        web_respond_listed(call, recording);
}

void web_post_stop(web_call *call, web_recording *recording)
{
    web_recording_stop(recording);
    web_respond_json(call, put_id, &recording->id);
}

void web_post_discard(web_call *call, web_recording *recording)
{
    web_recording_set_discarded(recording, true);
    web_respond_json(call, put_id, &recording->id);
}

void web_post_restore(web_call *call, web_recording *recording)
{
    web_recording_set_discarded(recording, false);
    web_respond_json(call, put_id, &recording->id);
}

void web_on_arrival(void *server, const live_peer *peer)
{
    web_server *self = server;
    web_recording *recording;
    if (!self->options.auto_attach ||
        start(self, choose_peer(peer), &self->options.session, 0, &recording, NULL) < 0 ||
        web_list_recording(self, recording, NULL) < 0)
        live_resume(peer->target);
}
