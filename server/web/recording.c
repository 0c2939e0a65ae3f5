#include "server/web/recording.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/support/scratch_file.h"
#include "server/support/units.h"

static uint64_t room_under(uint64_t limit, uint64_t used, bool doubled)
{
    if (doubled && limit < UINT64_MAX / 2)
        limit *= 2;
    return used < limit ? limit - used : 0;
}

/* Destroys the oldest discarded recording but `spared`. False if there is none. */
static bool make_room(web_server *server, const web_recording *spared)
{
    web_recording **all = server->recordings.items;
    for (size_t index = 0; index < server->recordings.count; index++) {
        if (!all[index]->facts.is_discarded || all[index] == spared)
            continue;
        web_recording_destroy(all[index]);
        memmove(all + index, all + index + 1,
                (--server->recordings.count - index) * sizeof(web_recording *));
        return true;
    }
    return false;
}

/* Fails, after lowering `size` to what fits, if so much more would pass a limit. */
static int fit(const web_recording *recording, bool doubled, size_t *size, bp_error *error)
{
    web_server *server = recording->server;
    uint64_t limit = server->options.max_size_bytes;
    uint64_t total_limit = server->options.max_total_size_bytes;
    while (*size > room_under(total_limit, server->stored_bytes, false) &&
           make_room(server, recording))
        continue;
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

int web_recording_create(web_server *server, const char *title, web_lifetime lifetime,
                         web_recording **recording, bp_error *error)
{
    web_recording self = {.server = server,
                          .state = WEB_FINISHED,
                          .is_in_folder = lifetime == WEB_LASTING && server->folder >= 0};
    int status = fit(&self, false, &(size_t){1}, error);
    if (status < 0)
        return status;
    self.id = lifetime == WEB_UNLISTED ? 0 : ++server->last_recording_id;
    status = self.is_in_folder ? web_folder_create(server->folder, self.id, &self.file, error)
                               : scratch_file_open(&self.file, error);
    if (status < 0)
        return status;
    setvbuf(self.file, NULL, _IONBF, 0);
    uv_timeval64_t now;
    uv_gettimeofday(&now);
    self.facts = (web_facts){bp_copy_string(NULL, title),
                             .start_unix_ms = (uint64_t)(now.tv_sec * 1000 + now.tv_usec / 1000)};
    *recording = bp_copy(NULL, &self, sizeof self);
    return 0;
}

static void save_facts(const web_recording *recording)
{
    if (recording->is_in_folder)
        web_folder_save(recording->server->folder, recording->id, &recording->facts);
}

void web_recording_destroy(web_recording *recording)
{
    if (!recording)
        return;
    live_recorder_destroy(recording->recorder);
    web_reading_release(recording->reading);
    recording->server->stored_bytes -= recording->stored_bytes;
    fclose(recording->file);
    if (recording->is_in_folder)
        web_folder_remove(recording->server->folder, recording->id);
    web_facts_fini(&recording->facts);
    bp_free(NULL, recording);
}

int web_recording_append(web_recording *recording, const void *bytes, size_t size, bp_error *error)
{
    /* A process that was told to stop gets as much again to end its trace in. */
    size_t kept = size;
    int status = fit(recording, recording->state == WEB_STOPPING, &kept, error);
    if (fwrite(bytes, 1, kept, recording->file) != kept)
        return bp_fail(error, -errno, "cannot keep the recording: %s; free some room in %s",
                       strerror(errno), recording->is_in_folder ? "its folder" : "TMPDIR");
    recording->size += kept;
    recording->stored_bytes += kept;
    recording->server->stored_bytes += kept;
    return status;
}

static void drop_stalest_reading(const web_server *server)
{
    web_recording *stalest = NULL;
    size_t count = 0;
    for (size_t index = 0; index < server->recordings.count; index++) {
        web_recording *next = server->recordings.items[index];
        count += next->reading != NULL;
        if (next->reading && (!stalest || next->read_at < stalest->read_at))
            stalest = next;
    }
    if (stalest && count > WEB_MAX_READINGS) {
        web_reading_release(stalest->reading);
        stalest->reading = NULL;
    }
}

int web_recording_read(web_recording *recording, web_reading **reading, bp_error *error)
{
    int status = recording->reading
                     ? 0
                     : web_reading_create(fileno(recording->file), recording->facts.title,
                                          &recording->reading, error);
    if (status != 0)
        return status;
    *reading = web_reading_retain(recording->reading);
    recording->read_at = ++recording->server->reads;
    drop_stalest_reading(recording->server);
    return 0;
}

static void replace_text(char **slot, const char *text)
{
    bp_free(NULL, *slot);
    *slot = text ? bp_copy_string(NULL, text) : NULL;
}

static void on_begin(void *user, const live_recording *part)
{
    web_recording *recording = user;
    replace_text(&recording->facts.runtime, part->process->runtime);
    if (part->process->command[0])
        replace_text(&recording->facts.title, part->process->command);
    if (recording->state == WEB_ATTACHING)
        recording->state = WEB_RECORDING;
    save_facts(recording);
}

static void on_end(void *user, const live_recording *part)
{
    web_recording *recording = user;
    if (!part->summary->ended && !recording->facts.message)
        replace_text(&recording->facts.message,
                     part->was_stopped
                         ? "the end of the trace did not arrive; it reads up to there"
                         : "the process was killed or crashed; its trace reads up to there");
}

static void on_message(void *user, live_severity severity, const char *text)
{
    if (severity >= LIVE_WARNING)
        replace_text(&((web_recording *)user)->facts.message, text);
}

static void on_done(void *user)
{
    web_recording *recording = user;
    live_recorder_destroy(recording->recorder);
    recording->recorder = NULL;
    recording->state = recording->size > 0 ? WEB_FINISHED : WEB_FAILED;
    save_facts(recording);
    if (recording->on_done)
        recording->on_done(recording->user);
}

static int write_trace(void *user, live_trace *trace, const void *bytes, size_t size,
                       bp_error *error)
{
    (void)trace;
    web_recording *recording = user;
    if (recording->state < WEB_STOPPING && fit(recording, false, &(size_t){size}, error) < 0) {
        replace_text(&recording->facts.message, error->message);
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

void web_recording_set_discarded(web_recording *recording, bool is_discarded)
{
    recording->facts.is_discarded = is_discarded;
    if (is_discarded)
        web_recording_stop(recording);
    save_facts(recording);
}

/* ---- The server's list ---- */

int web_list_recording(web_server *server, web_recording *recording, bp_error *error)
{
    if (server->recordings.count >= WEB_MAX_RECORDINGS && !make_room(server, NULL)) {
        web_recording_destroy(recording);
        return bp_fail(error, -ENOSPC, "there are %d recordings already; discard some",
                       WEB_MAX_RECORDINGS);
    }
    *bp_array_push(&server->recordings) = recording;
    save_facts(recording);
    return 0;
}

web_recording *web_find_recording(const web_server *server, uint64_t id)
{
    for (size_t index = 0; index < server->recordings.count; index++)
        if (server->recordings.items[index]->id == id)
            return server->recordings.items[index];
    return NULL;
}

static void load_recording(web_server *server, uint64_t id)
{
    web_recording self = {server, id, WEB_FINISHED, .is_in_folder = true};
    struct stat file = {0};
    server->last_recording_id = id;
    if (web_folder_load(server->folder, id, &self.file, &self.facts) != 0)
        return;
    fstat(fileno(self.file), &file);
    server->stored_bytes += self.stored_bytes = self.size = (uint64_t)file.st_size;
    *bp_array_push(&server->recordings) = bp_copy(NULL, &self, sizeof self);
}

int web_load_recordings(web_server *server, bp_error *error)
{
    if (!server->options.folder)
        return 0;
    web_ids ids = {0};
    server->folder = web_folder_open(server->options.folder, &ids, error);
    for (size_t index = 0; index < ids.count; index++)
        load_recording(server, ids.items[index]);
    bp_array_fini(&ids);
    return server->folder < 0 ? server->folder : 0;
}

void web_close_recordings(web_server *server)
{
    for (size_t index = 0; index < server->recordings.count; index++) {
        web_recording *recording = server->recordings.items[index];
        if (recording->recorder) {
            replace_text(&recording->facts.message, "the server stopped while it was recording");
            save_facts(recording);
        }
        if (!recording->facts.is_discarded && recording->size > 0)
            recording->is_in_folder = false; /* so that its files stay */
        web_recording_destroy(recording);
    }
    bp_array_fini(&server->recordings);
    if (server->folder >= 0)
        close(server->folder);
}
