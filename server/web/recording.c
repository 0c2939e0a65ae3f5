#include "server/web/recording.h"

#include <errno.h>

#include "server/support/scratch_file.h"
#include "server/support/units.h"

static uint64_t room_under(uint64_t limit, uint64_t used, bool doubled)
{
    if (doubled && limit < UINT64_MAX / 2)
        limit *= 2;
    return used < limit ? limit - used : 0;
}

/* Fails, after lowering `size` to what fits, if so much more would pass a limit. */
static int fit(const web_recording *recording, bool doubled, size_t *size, bp_error *error)
{
    const web_server *server = recording->server;
    uint64_t limit = server->options.max_size_bytes;
    uint64_t total_limit = server->options.max_total_size_bytes;
    uint64_t own_room = room_under(limit, recording->stored_bytes, doubled);
    uint64_t shared_room = room_under(total_limit, server->stored_bytes, doubled);
    if (*size <= own_room && *size <= shared_room)
        return 0;
    *size = own_room < shared_room ? own_room : shared_room;
    if (own_room <= shared_room)
        return bp_fail(error, -EFBIG, "the recording reached its limit of %s; raise --max-size",
                       units_size(limit).text);
    return bp_fail(error, -ENOSPC,
                   "the recordings together fill %s; discard some, or raise --max-total-size",
                   units_size(total_limit).text);
}

int web_recording_create(web_server *server, const char *title, web_recording **recording,
                         bp_error *error)
{
    web_recording self = {.server = server, .state = WEB_FINISHED};
    int status = fit(&self, false, &(size_t){1}, error);
    if (status < 0 || (status = scratch_file_open(&self.file, error)) < 0)
        return status;
    setvbuf(self.file, NULL, _IONBF, 0);
    self.title = bp_copy_string(NULL, title);
    *recording = bp_copy(NULL, &self, sizeof self);
    return 0;
}

void web_recording_destroy(web_recording *recording)
{
    if (!recording)
        return;
    live_recorder_destroy(recording->recorder);
    recording->server->stored_bytes -= recording->stored_bytes;
    fclose(recording->file);
    bp_free(NULL, recording->title);
    bp_free(NULL, recording->runtime);
    bp_free(NULL, recording->message);
    bp_free(NULL, recording);
}

int web_recording_append(web_recording *recording, const void *bytes, size_t size, bp_error *error)
{
    /* A process that was told to stop gets as much again to end its trace in. */
    size_t kept = size;
    int status = fit(recording, recording->state == WEB_STOPPING, &kept, error);
    if (fwrite(bytes, 1, kept, recording->file) != kept)
        return bp_fail(error, -errno, "cannot keep the recording: %s; free some room in TMPDIR",
                       strerror(errno));
    recording->size += kept;
    recording->stored_bytes += kept;
    recording->server->stored_bytes += kept;
    return status;
}

static void replace_text(char **slot, const char *text)
{
    bp_free(NULL, *slot);
    *slot = text ? bp_copy_string(NULL, text) : NULL;
}

static void on_begin(void *user, const live_recording *part)
{
    web_recording *recording = user;
    replace_text(&recording->runtime, part->process->runtime);
    if (part->process->command[0])
        replace_text(&recording->title, part->process->command);
    if (recording->state == WEB_ATTACHING)
        recording->state = WEB_RECORDING;
}

static void on_end(void *user, const live_recording *part)
{
    web_recording *recording = user;
    if (!part->summary->ended && !recording->message)
        replace_text(&recording->message,
                     part->was_stopped ? "the end of the trace did not arrive; it reads up to there"
                                       : "the process ended abruptly; its trace reads up to there");
}

static void on_message(void *user, live_severity severity, const char *text)
{
    if (severity >= LIVE_WARNING)
        replace_text(&((web_recording *)user)->message, text);
}

static void on_done(void *user)
{
    web_recording *recording = user;
    live_recorder_destroy(recording->recorder);
    recording->recorder = NULL;
    recording->state = recording->size > 0 ? WEB_FINISHED : WEB_FAILED;
    if (recording->on_done)
        recording->on_done(recording->user);
}

static int write_trace(void *user, live_trace *trace, const void *bytes, size_t size,
                       bp_error *error)
{
    (void)trace;
    web_recording *recording = user;
    if (recording->state < WEB_STOPPING && fit(recording, false, &(size_t){size}, error) < 0) {
        replace_text(&recording->message, error->message);
        web_recording_stop(recording);
    }
    return web_recording_append(recording, bytes, size, error);
}

void web_recording_attach(web_recording *recording, live_target *target,
                          const live_options *options, uint64_t duration_ns)
{
    recording->state = WEB_ATTACHING;
    recording->sink = (live_sink){.write = write_trace, .user = recording};
    recording->recorder = live_recorder_start(recording->server->loop,
                                              &(live_recorder_options){{.process = target},
                                                                       *options,
                                                                       .duration_ns = duration_ns,
                                                                       .sinks = {&recording->sink},
                                                                       on_begin,
                                                                       on_end,
                                                                       on_message,
                                                                       on_done,
                                                                       recording});
}

void web_recording_stop(web_recording *recording)
{
    if (recording->state >= WEB_STOPPING)
        return;
    recording->state = WEB_STOPPING;
    live_recorder_stop(recording->recorder);
}

int web_list_recording(web_server *server, web_recording *recording, bp_error *error)
{
    if (server->recordings.count == WEB_MAX_RECORDINGS) {
        web_recording_destroy(recording);
        return bp_fail(error, -ENOSPC, "there are %d recordings already; discard some",
                       WEB_MAX_RECORDINGS);
    }
    recording->id = ++server->last_recording_id;
    *bp_array_push(&server->recordings) = recording;
    return 0;
}

void web_discard_recording(web_server *server, web_recording *recording)
{
    size_t kept = 0;
    for (size_t index = 0; index < server->recordings.count; index++)
        if (server->recordings.items[index] != recording)
            server->recordings.items[kept++] = server->recordings.items[index];
    server->recordings.count = kept;
    web_recording_destroy(recording);
}

web_recording *web_find_recording(const web_server *server, uint64_t id)
{
    for (size_t index = 0; index < server->recordings.count; index++)
        if (server->recordings.items[index]->id == id)
            return server->recordings.items[index];
    return NULL;
}
