/* What the page's side bar lists. */
#include <sys/stat.h>

#include "server/live/processes.h"
#include "server/web/routes.h"
#include "transport/websocket_listener.h"

static int write_processes(const web_job *job, FILE *answer, bp_error *error)
{
    (void)job, (void)error;
    live_processes processes = {0};
    live_list_processes(&processes);
    json_writer json = {.stream = answer};
    json_begin_array(&json, NULL);
    for (size_t index = 0; index < processes.count; index++) {
        json_begin_object(&json, NULL);
        json_put_count(&json, "pid", processes.items[index].pid);
        web_put_clipped(&json, "runtime", processes.items[index].runtime);
        web_put_clipped(&json, "command", processes.items[index].command);
        json_end_object(&json);
    }
    json_end_array(&json);
    live_processes_fini(&processes);
    return 0;
}

void web_get_processes(web_call *call)
{
    web_job_start(web_job_create(call, NULL, write_processes));
}

static void put_peer(json_writer *json, const live_peer *peer)
{
    const live_identity *identity = live_target_identity(peer->target);
    json_begin_object(json, NULL);
    json_put_count(json, "id", peer->id);
    json_put_count(json, "pid", identity->pid);
    web_put_clipped(json, "runtime", identity->runtime);
    web_put_clipped(json, "command", identity->command);
    web_put_clipped(json, "origin", peer->label);
    json_end_object(json);
}

/* A file of the user's may have been written again, even to the same size. */
static void put_file_facts(json_writer *json, const web_recording *recording)
{
    struct stat file = {0};
    char revision[64];
    fstat(fileno(recording->file), &file);
    snprintf(revision, sizeof revision, "%lld/%lld.%ld", (long long)file.st_size,
             (long long)file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
    json_put_count(json, "bytes", (uint64_t)file.st_size);
    json_put_text(json, "revision", revision);
}

static void put_recording(json_writer *json, const web_recording *recording)
{
    static const char *const states[] = {[WEB_ATTACHING] = "attaching",
                                         [WEB_RECORDING] = "recording",
                                         [WEB_STOPPING] = "stopping",
                                         [WEB_FINISHED] = "finished",
                                         [WEB_FAILED] = "failed"};
    json_begin_object(json, NULL);
    json_put_count(json, "id", recording->id);
    json_put_text(json, "state", states[recording->state]);
    web_put_clipped(json, "title", recording->facts.title);
    web_put_clipped(json, "runtime", recording->facts.runtime);
    json_put_text(json, "message", recording->facts.message);
    json_put_measured(json, "pid", recording->pid != 0, recording->pid);
    json_put_measured(json, "peer", recording->peer != 0, recording->peer);
    json_put_count(json, "start_unix_ms", recording->facts.start_unix_ms);
    put_file_facts(json, recording);
    json_end_object(json);
}

static void put_recordings(json_writer *json, const char *key, const web_server *server,
                           bool discarded)
{
    json_begin_array(json, key);
    for (size_t index = 0; index < server->recordings.count; index++)
        if (server->recordings.items[index]->facts.is_discarded == discarded)
            put_recording(json, server->recordings.items[index]);
    json_end_array(json);
}

static void put_state(json_writer *json, const void *subject)
{
    const web_server *server = subject;
    bp_buffer url = {0};
    bp_websocket_put_url(&url, server->http, WEB_PROVIDER_PATH);
    json_put_text(json, "provider_url", bp_buffer_text(&url));
    bp_buffer_fini(&url);

    json_begin_array(json, "peers");
    const live_peer *peer;
    for (size_t position = 0; (peer = live_hub_next(server->hub, &position));)
        put_peer(json, peer);
    json_end_array(json);

    put_recordings(json, "recordings", server, false);
    put_recordings(json, "discarded", server, true);
}

void web_get_state(web_call *call)
{
    web_respond_json(call, put_state, call->server);
}
