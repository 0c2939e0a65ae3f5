/* Go's convention for pulling a profile: record for `seconds`, then answer with pprof. */
#include "server/support/units.h"
#include "server/web/routes.h"

#define DEFAULT_SECONDS 30
#define MOST_SECONDS 3600

typedef struct {
    web_call *call;
    web_recording *recording;
    const export_format *format;
    uint64_t seconds;
    uv_timer_t timer;
} scrape;

static void on_closed(uv_handle_t *handle)
{
    bp_free(NULL, handle->data);
}

static void finish(void *user)
{
    scrape *self = user;
    web_recording_destroy(self->recording);
    uv_close((uv_handle_t *)&self->timer, on_closed);
}

static void on_time_up(uv_timer_t *timer)
{
    web_recording_stop(((scrape *)timer->data)->recording);
}

static void on_change(void *user)
{
    scrape *self = user;
    if (self->recording->state == WEB_RECORDING) {
        uv_timer_start(&self->timer, on_time_up, self->seconds * 1000, 0);
        return;
    }
    if (self->recording->state == WEB_FAILED) {
        web_fail(self->call, 502, "%s", self->recording->message);
    } else {
        web_send_export(web_job_create(self->call, self->recording, NULL), self->format);
    }
    finish(self);
}

static void start(web_call *call, const char *format_name, live_counts counts)
{
    const char *text = web_parameter(call, "seconds");
    uint64_t seconds = 0;
    if (text && (!units_parse_count(text, &seconds) || seconds > MOST_SECONDS)) {
        web_fail(call, 400, "seconds must be a whole number, at most %d", MOST_SECONDS);
        return;
    }
    if (seconds == 0)
        seconds = DEFAULT_SECONDS;
    web_recording *recording = web_attach(call, counts);
    if (!recording)
        return;
    scrape *self = bp_allocate(NULL, sizeof *self);
    *self = (scrape){call, recording, export_format_named(format_name, NULL), .seconds = seconds};
    uv_timer_init(call->server->loop, &self->timer);
    self->timer.data = recording->user = call->user = self;
    recording->on_change = on_change;
    call->on_gone = finish;
}

void web_get_samples(web_call *call)
{
    start(call, "pprof", LIVE_COUNTS_NONE);
}

void web_get_executions(web_call *call)
{
    start(call, "pprof-executions", LIVE_COUNTS_DEFAULT);
}
