#include "server/live/series.h"

static int open_trace(live_series *series, bp_error *error)
{
    const live_sink *sink = series->sink;
    series->trace.part += sink->period_ns != 0;
    int status = sink->open ? sink->open(sink->user, &series->trace, error) : 0;
    series->is_open = status == 0;
    return status;
}

static int close_trace(live_series *series, bp_error *error)
{
    const live_sink *sink = series->sink;
    bool was_open = series->is_open;
    series->is_open = false;
    return was_open && sink->close ? sink->close(sink->user, &series->trace, error) : 0;
}

int live_series_write(live_series *series, const void *bytes, size_t size, bp_error *error)
{
    bp_buffer *copied = series->copy ? live_copy_output(series->copy) : NULL;
    if (copied) {
        bytes = copied->bytes;
        size = copied->size;
    }
    int status = 0;
    if (size > 0 && !series->is_broken &&
        (series->is_open || !(status = open_trace(series, error))))
        status = series->sink->write(series->sink->user, &series->trace, bytes, size, error);
    if (copied)
        bp_buffer_clear(copied);
    series->is_broken |= status != 0;
    return status;
}

bool live_series_is_due(const live_series *series, uint64_t now_ns)
{
    const live_sink *sink = series->sink;
    return series->is_open &&
           ((sink->period_ns != 0 && now_ns - series->since_ns >= sink->period_ns) ||
            (sink->most_gone != 0 && series->gone >= sink->most_gone));
}

static int end_trace(live_series *series, bp_error *error)
{
    if (series->copy)
        live_copy_end(series->copy);
    int status = live_series_write(series, NULL, 0, error);
    int closed = close_trace(series, status == 0 ? error : &(bp_error){0});
    return status != 0 ? status : closed;
}

/* It keeps the rhythm, but does not catch up after a long delay. */
int live_series_cut(live_series *series, uint64_t now_ns, bp_error *error)
{
    series->since_ns = now_ns - (now_ns - series->since_ns) % series->sink->period_ns;
    series->gone = 0;
    int status = end_trace(series, error);
    series->is_broken |= status != 0;
    live_copy_begin_again(series->copy);
    return status != 0 ? status : live_series_write(series, NULL, 0, error);
}

int live_series_close(live_series *series, bp_error *error)
{
    series->trace.is_last = true;
    int status = end_trace(series, error);
    live_copy_destroy(series->copy);
    live_target_release(series->first);
    bp_free(NULL, series);
    return status;
}
