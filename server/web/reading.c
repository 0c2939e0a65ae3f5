#include "server/web/reading.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <uv.h>

/* Enough for the header, which says when the recording began. */
#define HEAD_BYTES 96

struct web_reading {
    unsigned references;
    uv_mutex_t lock;
    int descriptor;
    char *title;
    uint8_t head[HEAD_BYTES];
    trace_file *trace; /* NULL until it has been opened */
    web_timeline timeline;
};

int web_reading_create(int descriptor, const char *title, web_reading **reading, bp_error *error)
{
    int own = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (own < 0)
        return bp_fail(error, -errno, "cannot read %s: %s", title, strerror(errno));
    web_reading *self = bp_allocate(NULL, sizeof *self);
    self->references = 1;
    self->descriptor = own;
    self->title = bp_copy_string(NULL, title);
    uv_mutex_init(&self->lock);
    *reading = self;
    return 0;
}

web_reading *web_reading_retain(web_reading *reading)
{
    reading->references++;
    return reading;
}

static void forget(web_reading *reading)
{
    trace_file_close(reading->trace);
    reading->trace = NULL;
    web_timeline_reset(&reading->timeline);
}

void web_reading_release(web_reading *reading)
{
    if (!reading || --reading->references > 0)
        return;
    forget(reading);
    uv_mutex_destroy(&reading->lock);
    close(reading->descriptor);
    bp_free(NULL, reading->title);
    bp_free(NULL, reading);
}

void web_reading_lock(web_reading *reading)
{
    uv_mutex_lock(&reading->lock);
}

void web_reading_unlock(web_reading *reading)
{
    uv_mutex_unlock(&reading->lock);
}

static int open_trace(web_reading *reading, const profile_selection *selection, bp_error *error)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", reading->descriptor);
    int status = trace_file_open(path, &(trace_file_options){*selection, .replay = true},
                                 &reading->trace, error);
    const char *named = status < 0 ? strstr(error->message, path) : NULL;
    if (named)
        bp_fail(error, status, "%.*s%s%s", (int)(named - error->message), error->message,
                reading->title, named + strlen(path));
    return status;
}

int web_reading_query(web_reading *reading, const profile_selection *selection, trace_file **trace,
                      bp_error *error)
{
    uint8_t head[HEAD_BYTES] = {0};
    if (pread(reading->descriptor, head, sizeof head, 0) < 0 ||
        memcmp(head, reading->head, sizeof head) != 0)
        forget(reading);
    memcpy(reading->head, head, sizeof head);
    int status = reading->trace ? trace_file_update(reading->trace, selection, error)
                                : open_trace(reading, selection, error);
    *trace = reading->trace;
    return status;
}

web_timeline *web_reading_timeline(web_reading *reading)
{
    return &reading->timeline;
}
