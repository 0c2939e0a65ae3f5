/* Go's convention for pulling a profile: record for `seconds`, then answer with pprof. */
#include "server/support/units.h"
#include "server/web/routes.h"

#define DEFAULT_SECONDS 30
#define MOST_SECONDS 3600

typedef struct {
    web_call *call;
    web_recording *recording;
    const export_format *format;
    measure_id measure;
} scrape;

static void finish(void *user)
{
    web_recording_destroy(((scrape *)user)->recording);
    bp_free(NULL, user);
}

static void on_done(void *user)
{
    scrape *self = user;
    if (self->recording->state == WEB_FAILED) {
        web_fail(self->call, 502, "%s", self->recording->facts.message);
    } else {
        web_job *job = web_export_job(self->call, self->recording, self->format);
        job->question.selection.measure = self->measure;
        web_job_start(job);
    }
    finish(self);
}

static void start(web_call *call, const char *format_name, bool counts, measure_id measure)
{
    const char *text = web_parameter(call, "seconds");
    uint64_t seconds = 0;
    if (text && (!units_parse_count(text, &seconds) || seconds > MOST_SECONDS)) {
        web_fail(call, 400, "seconds must be a whole number, at most %d", MOST_SECONDS);
        return;
    }
    if (seconds == 0)
        seconds = DEFAULT_SECONDS;
    bool memory = measure >= MEASURE_ALLOC_BYTES && measure <= MEASURE_LIVE_OBJECTS;
    web_recording *recording = web_attach(call, counts, memory, seconds * NS_PER_SECOND);
    if (!recording)
        return;
    scrape *self = bp_allocate(NULL, sizeof *self);
    *self = (scrape){call, recording, export_format_named(format_name, NULL), measure};
    recording->user = call->user = self;
    recording->on_done = on_done;
    call->on_gone = finish;
}

void web_get_samples(web_call *call)
{
    const char *name = web_parameter(call, "measure");
    measure_id measure = name ? measure_named(name) : MEASURE_TIME;
    if (measure == MEASURE_COUNT)
        web_fail(call, 400, "there is no such measure");
    else
        start(call, "pprof", false, measure);
}

void web_get_executions(web_call *call)
{
    start(call, "pprof-executions", true, MEASURE_TIME);
}

void web_get_memory(web_call *call)
{
    start(call, "pprof-memory", false, MEASURE_LIVE_BYTES);
}
