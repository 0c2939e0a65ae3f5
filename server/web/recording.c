#include "server/web/recording.h"

#include <errno.h>

#include "server/support/scratch_file.h"
#include "server/support/units.h"

int web_recording_create(const web_server *server, const char *title, web_recording **recording,
                         bp_error *error)
{
    web_recording self = {.state = WEB_FINISHED, .max_size = server->options.max_size_bytes};
    int status = scratch_file_open(&self.file, error);
    if (status < 0)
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
    live_session_destroy(recording->session);
    fclose(recording->file);
    bp_free(NULL, recording->title);
    bp_free(NULL, recording->runtime);
    bp_free(NULL, recording->message);
    bp_free(NULL, recording);
}

static int fail_for_size(const web_recording *recording, bp_error *error)
{
    return bp_fail(error, -EFBIG, "the recording reached its limit of %s; raise --max-size",
                   units_size(recording->max_size).text);
}

int web_recording_append(web_recording *recording, const void *bytes, size_t size, bp_error *error)
{
    /* A process that was told to stop gets as much again to end its trace in. */
    bool has_grace = recording->state == WEB_STOPPING && recording->max_size < UINT64_MAX / 2;
    uint64_t room = (has_grace ? 2 : 1) * recording->max_size - recording->size;
    size_t kept = size < room ? size : room;
    if (fwrite(bytes, 1, kept, recording->file) != kept)
        return bp_fail(error, -errno, "cannot keep the recording: %s; free some room in TMPDIR",
                       strerror(errno));
    recording->size += kept;
    return kept < size ? fail_for_size(recording, error) : 0;
}

static void replace_text(char **slot, const char *text)
{
    bp_free(NULL, *slot);
    *slot = text ? bp_copy_string(NULL, text) : NULL;
}

static void change_state(web_recording *recording, web_recording_state state)
{
    recording->state = state;
    if (recording->on_change)
        recording->on_change(recording->user);
}

static void on_started(void *user, const live_identity *process)
{
    web_recording *recording = user;
    replace_text(&recording->runtime, process->runtime);
    if (process->command && process->command[0])
        replace_text(&recording->title, process->command);
    if (recording->state == WEB_ATTACHING)
        change_state(recording, WEB_RECORDING);
}

static void on_ended(void *user, int status, const bp_error *error)
{
    web_recording *recording = user;
    if (status < 0)
        replace_text(&recording->message, error->message);
    else if (recording->size == 0)
        replace_text(&recording->message, "the process ended before it sent anything");
    live_session_destroy(recording->session);
    recording->session = NULL;
    change_state(recording, recording->size > 0 ? WEB_FINISHED : WEB_FAILED);
}

static void on_bytes(void *user, const uint8_t *bytes, size_t size)
{
    web_recording *recording = user;
    bp_error error;
    if (recording->state == WEB_RECORDING && recording->size + size > recording->max_size) {
        fail_for_size(recording, &error);
        replace_text(&recording->message, error.message);
        web_recording_stop(recording);
    }
    int status = web_recording_append(recording, bytes, size, &error);
    if (status < 0)
        on_ended(recording, status, &error);
}

void web_recording_attach(web_recording *recording, live_target *target,
                          const live_options *options)
{
    live_session_handlers handlers = {
        .on_started = on_started, .on_bytes = on_bytes, .on_ended = on_ended, .user = recording};
    recording->state = WEB_ATTACHING;
    recording->session = live_session_start(target, options, &handlers);
}

void web_recording_stop(web_recording *recording)
{
    if (recording->state >= WEB_STOPPING)
        return;
    recording->state = WEB_STOPPING;
    live_session_stop(recording->session);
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
