/* Takes in traces that were recorded elsewhere. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/support/path.h"
#include "server/support/units.h"
#include "server/web/routes.h"
#include "server/web/server.h"

#define COPY_BYTES 65536

typedef struct {
    web_call *call;
    web_recording *recording;
    uint64_t left;
    uv_timer_t silence;
} upload;

static void on_closed(uv_handle_t *handle)
{
    bp_free(NULL, handle->data);
}

static void finish(void *user)
{
    upload *self = user;
    web_recording_destroy(self->recording);
    uv_close((uv_handle_t *)&self->silence, on_closed);
}

static void on_silence(uv_timer_t *timer)
{
    upload *self = timer->data;
    web_fail(self->call, 408, "the upload stalled");
    finish(self);
}

static void on_body(void *user, const uint8_t *bytes, size_t size)
{
    upload *self = user;
    bp_error error;
    size = size < self->left ? size : self->left;
    self->left -= size;
    if (size > 0 && web_recording_append(self->recording, bytes, size, &error) < 0) {
        web_fail(self->call, 507, "%s", error.message);
        finish(self);
    } else if (self->left == 0) {
        web_respond_listed(self->call, self->recording);
        self->recording = NULL;
        finish(self);
    } else {
        uint64_t patience_ms = bp_http_server_options(self->call->server->http)->patience_ms;
        uv_timer_start(&self->silence, on_silence, patience_ms, 0);
    }
}

static void receive(web_call *call, web_recording *recording, uint64_t size)
{
    static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";
    upload *self = bp_allocate(NULL, sizeof *self);
    *self = (upload){.call = call, .recording = recording, .left = size};
    uv_timer_init(call->server->loop, &self->silence);
    self->silence.data = self;
    call->on_body = on_body;
    call->on_gone = finish;
    call->user = self;
    if (bp_http_header_lists(call->request->head, "Expect", "100-continue"))
        bp_stream_write(call->stream, go_on, strlen(go_on));
    on_body(self, call->request->rest.next, call->request->rest.left);
}

void web_post_trace(web_call *call)
{
    const char *length = bp_http_header(call->request->head, "Content-Length");
    const char *name = web_parameter(call, "name");
    uint64_t size = 0, most = call->server->options.max_size_bytes;
    web_recording *recording;
    bp_error error;
    if (!length || !units_parse_count(length, &size))
        web_fail(call, 411, "send the trace with a Content-Length");
    else if (size == 0)
        web_fail(call, 422, "the file is empty");
    else if (size > most)
        web_fail(call, 413, "the file is over %s; raise --max-size", units_size(most).text);
    else if (web_recording_create(call->server, name ? name : "Trace", WEB_LASTING, &recording,
                                  &error) < 0)
        web_fail(call, 507, "%s", error.message);
    else
        receive(call, recording, size);
}

static int copy_in(web_recording *recording, FILE *input, bp_error *error)
{
    uint8_t bytes[COPY_BYTES];
    int status = 0;
    for (size_t size; status == 0 && (size = fread(bytes, 1, sizeof bytes, input)) > 0;)
        status = web_recording_append(recording, bytes, size, error);
    if (status == 0 && ferror(input))
        return bp_fail(error, -EIO, "cannot read %s: %s", recording->facts.title, strerror(errno));
    return status;
}

/* A regular file is read where it is, whatever its size. Takes `input`. */
static int take_file(web_recording *recording, FILE *input, bp_error *error)
{
    struct stat facts;
    if (fstat(fileno(input), &facts) == 0 && S_ISREG(facts.st_mode)) {
        fclose(recording->file);
        recording->file = input;
        recording->size = (uint64_t)facts.st_size;
        return 0;
    }
    int status = copy_in(recording, input, error);
    fclose(input);
    return status;
}

/* What is no trace may be a heap dump. */
static int check_readable(web_reading *reading, bp_error *error)
{
    web_watch *watch;
    const web_heap *heap;
    bp_error ignored;
    web_reading_lock(reading);
    int status =
        web_reading_watch(reading, &(profile_selection){.folds_idle = true}, &watch, error);
    if (status == -ENOTSUP && web_reading_heap(reading, &heap, &ignored) == 0)
        status = 0;
    web_reading_unlock(reading);
    return status;
}

int web_server_open_file(web_server *server, const char *path, bp_error *error)
{
    bool is_piped = path_is_standard(path);
    web_recording *recording;
    int status = web_recording_create(server, is_piped ? "standard input" : path, WEB_PASSING,
                                      &recording, error);
    if (status < 0)
        return status;
    FILE *input = is_piped ? fdopen(dup(STDIN_FILENO), "r") : fopen(path, "re");
    status = input ? take_file(recording, input, error)
                   : bp_fail(error, -errno, "cannot open %s: %s", path, strerror(errno));
    web_reading *reading = NULL;
    if (status == 0 && (status = web_recording_read(recording, &reading, error)) == 0)
        status = check_readable(reading, error);
    web_reading_release(reading);
    if (status != 0) {
        web_recording_destroy(recording);
        return status;
    }
    return web_list_recording(server, recording, error);
}
