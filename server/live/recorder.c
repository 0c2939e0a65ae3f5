#include "server/live/recorder.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "server/live/procfs.h"
#include "server/live/series.h"
#include "server/live/session.h"
#include "server/support/format.h"
#include "server/support/units.h"

#define TICK_MS 50
#define LOOK_MS 200

typedef struct {
    live_recording recording;
    live_recorder *recorder;
    live_target *target;
    live_session *session;
    live_feed feed;
    live_series *series[LIVE_MAX_SINKS]; /* once its header has arrived */
    bp_buffer header;                    /* held back until it is whole: a part is no trace */
    uint64_t offered_ns;
    bool is_optional; /* the others go on if it cannot be recorded */
    bool is_flowing;
    bool is_named; /* since the latest cut */
    bool told_notice;
} member;

struct live_recorder {
    live_recorder_options options;
    size_t sink_count;
    live_source source;
    uv_timer_t tick;
    uv_timer_t deadline;
    uint64_t looked_ms; /* 0 until the source has started */
    BP_ARRAY(member *) members;
    live_series *joint[LIVE_MAX_SINKS];
    live_types types;
    bp_map repeats; /* by pid */
    uint64_t series_count;
    live_progress total;    /* of those that have left, but for the bytes */
    int signal_for_command; /* to send once the recordings have ended */
    bool ends_command, is_done, told_of_further;
};

__attribute__((format(printf, 3, 4))) static void tell(void *recorder, live_severity severity,
                                                       const char *format, ...)
{
    live_recorder *self = recorder;
    va_list arguments;
    va_start(arguments, format);
    char *text = format_arguments(format, arguments);
    va_end(arguments);
    self->total.failed |= severity == LIVE_FAILURE;
    if (self->options.on_message)
        self->options.on_message(self->options.user, severity, text);
    bp_free(NULL, text);
}

/* ---- Ending ---- */

/* .NET sends its counts as it exits, so its trace stays open if it is about to be told to. */
static bool is_to_end_by_itself(const member *one)
{
    const live_recorder *self = one->recorder;
    return one->recording.process && one->recording.process->is_dotnet &&
           !one->recording.process->has_companion &&
           self->options.session.counts > PROFILE_COUNTS_NONE && self->signal_for_command != 0 &&
           self->source.command_is_running && !self->total.stopping;
}

static void on_tick(uv_timer_t *timer);

static void tick_soon(void *recorder)
{
    live_recorder *self = recorder;
    if (!self->is_done)
        uv_timer_start(&self->tick, on_tick, 0, TICK_MS);
}

void live_recorder_interrupt(live_recorder *recorder, int signal_number)
{
    if (signal_number != 0)
        recorder->signal_for_command = signal_number;
    for (size_t index = 0; index < recorder->members.count; index++) {
        member *one = recorder->members.items[index];
        one->recording.was_stopped = !is_to_end_by_itself(one);
        if (one->recording.was_stopped)
            live_session_stop(one->session);
    }
    recorder->total.stopping = true;
    tick_soon(recorder);
}

void live_recorder_stop(live_recorder *recorder)
{
    bool signals = !recorder->ends_command && recorder->source.command_is_running;
    recorder->ends_command |= signals;
    live_recorder_interrupt(recorder, signals ? SIGTERM : 0);
}

static void on_deadline(uv_timer_t *timer)
{
    live_recorder_stop(timer->data);
}

/* Gives the status. A launched command runs on after a failure: it is not to blame. */
static int check(live_recorder *self, int status, const bp_error *error)
{
    if (status != 0) {
        tell(self, LIVE_FAILURE, "%s", error->message);
        live_recorder_interrupt(self, 0);
    }
    return status;
}

static void add_progress(live_progress *total, const member *one)
{
    const live_summary *own = &one->feed.summary;
    total->samples += own->samples;
    total->lost_events += own->lost_events;
    uint64_t counted_ns = one->recording.start_ns - total->start_ns + own->counted_ns;
    if (own->counted_ns > 0 && counted_ns > total->counted_ns)
        total->counted_ns = counted_ns;
}

static void leave_series(member *one, size_t sink)
{
    live_series *series = one->series[sink];
    bp_error error;
    if (series->copy)
        live_copy_remove(series->copy, &one->feed);
    check(one->recorder,
          series == one->recorder->joint[sink] ? live_series_write(series, NULL, 0, &error)
                                               : live_series_close(series, &error),
          &error);
}

static void leave(member *one)
{
    live_recorder *self = one->recorder;
    size_t index = 0;
    while (self->members.items[index] != one)
        index++;
    self->members.items[index] = self->members.items[--self->members.count];
    add_progress(&self->total, one);
    if (one->is_flowing && !self->total.failed && self->options.on_end)
        self->options.on_end(self->options.user, &one->recording);
    for (size_t sink = 0; sink < self->sink_count && one->series[sink]; sink++)
        leave_series(one, sink);
    if (!one->recording.process && self->source.listener)
        live_resume(one->target);
    live_session_destroy(one->session);
    live_feed_fini(&one->feed);
    live_cpu_clock_destroy(one->feed.cpu_clock);
    live_target_release(one->target);
    bp_buffer_fini(&one->header);
    free(one->recording.program);
    bp_free(NULL, one);
    tick_soon(self);
}

/* A signal may kill, so it waits until the traces that were asked to end are whole. */
static void signal_command_if_due(live_recorder *self)
{
    for (size_t index = 0; index < self->members.count; index++)
        if (self->members.items[index]->recording.was_stopped)
            return;
    if (self->signal_for_command != 0)
        live_source_signal(&self->source, self->signal_for_command);
    self->signal_for_command = 0;
}

static void close_traces(live_recorder *self)
{
    while (self->members.count > 0) {
        self->members.items[0]->recording.was_stopped = true;
        leave(self->members.items[0]);
    }
    for (size_t sink = 0; sink < self->sink_count && self->joint[sink]; sink++) {
        bp_error error;
        check(self, live_series_close(self->joint[sink], &error), &error);
        self->joint[sink] = NULL;
    }
}

void live_recorder_abandon(live_recorder *recorder, int signal_number)
{
    if (recorder->is_done)
        return;
    recorder->is_done = true;
    uv_timer_stop(&recorder->tick);
    uv_timer_stop(&recorder->deadline);
    close_traces(recorder);
    if (signal_number != 0)
        live_source_signal(&recorder->source, signal_number);
    if (recorder->options.on_done)
        recorder->options.on_done(recorder->options.user);
}

static bool wants_more(const live_recorder *self)
{
    return !self->total.stopping && !self->is_done &&
           (self->total.offered == 0 || self->options.grouping != LIVE_FIRST_PROCESS);
}

static void finish_if_over(live_recorder *self)
{
    bool expects_more = live_source_expects_more(&self->source) && !self->total.stopping;
    if (self->members.count == 0 && self->total.stopping)
        close_traces(self);
    signal_command_if_due(self);
    if (self->members.count == 0 && !self->source.command_is_running && !expects_more &&
        !(self->options.choice.listen && wants_more(self)))
        live_recorder_abandon(self, 0);
}

/* ---- Cutting ---- */

/* Asks those that lack names for them. */
static bool is_all_named(const live_recorder *self, size_t sink, const live_series *series)
{
    bool all = true;
    for (size_t index = 0; index < self->members.count; index++) {
        const member *one = self->members.items[index];
        if (one->series[sink] == series && !one->is_named) {
            live_session_fetch_names(one->session);
            all = false;
        }
    }
    return all;
}

/* Once it is stopping, time alone ends no trace. */
static void cut_if_due(member *one)
{
    live_recorder *self = one->recorder;
    uint64_t now_ns = uv_hrtime();
    for (size_t sink = 0; one->is_flowing && sink < self->sink_count; sink++) {
        live_series *series = one->series[sink];
        if (!live_series_is_due(series, self->total.stopping ? series->since_ns : now_ns) ||
            (series->sink->awaits_names && !is_all_named(self, sink, series)))
            continue;
        for (size_t index = 0; series->sink->awaits_names && index < self->members.count; index++)
            if (self->members.items[index]->series[sink] == series)
                self->members.items[index]->is_named = false;
        bp_error error;
        check(self, live_series_cut(series, now_ns, &error), &error);
    }
}

static void on_named(void *user)
{
    ((member *)user)->is_named = true;
    cut_if_due(user);
}

/* ---- One process ---- */

static uint64_t first_offer_ns(const live_recorder *self)
{
    uint64_t first_ns = UINT64_MAX;
    for (size_t index = 0; index < self->members.count; index++)
        if (self->members.items[index]->offered_ns < first_ns)
            first_ns = self->members.items[index]->offered_ns;
    return first_ns;
}

static bool is_copied(const member *one, size_t sink)
{
    const live_recorder_options *options = &one->recorder->options;
    return options->grouping == LIVE_ALL_JOINTLY || one->feed.cpu_clock ||
           options->sinks[sink]->period_ns != 0;
}

static live_series *create_series(member *one, size_t sink)
{
    live_recorder *self = one->recorder;
    const live_identity *process = one->recording.process;
    bool is_joint = self->options.grouping == LIVE_ALL_JOINTLY;
    live_series series = {
        self->options.sinks[sink],
        {process, ++self->series_count, .repeat = *bp_map_insert(&self->repeats, process->pid)},
        live_target_retain(one->target),
        is_copied(one, sink) ? live_copy_create(is_joint, first_offer_ns(self)) : NULL,
        .since_ns = uv_hrtime()};
    live_series *created = bp_copy(NULL, &series, sizeof series);
    self->joint[sink] = is_joint ? created : NULL;
    return created;
}

static void on_header(void *user)
{
    member *one = user;
    live_recorder *self = one->recorder;
    if (!self->joint[0])
        ++*bp_map_insert(&self->repeats, one->recording.process->pid);
    for (size_t sink = 0; sink < self->sink_count; sink++) {
        one->series[sink] = self->joint[sink] ? self->joint[sink] : create_series(one, sink);
        if (one->series[sink]->copy)
            live_copy_add(one->series[sink]->copy, &one->feed, one->recording.process);
    }
}

static void on_event(void *user, const bp_event *event, const bp_writer_type *type)
{
    member *one = user;
    for (size_t sink = 0; sink < one->recorder->sink_count; sink++) {
        live_series *series = one->series[sink];
        if (series->copy)
            live_copy_put(series->copy, &one->feed, event, type);
        if (event->kind == BP_DECODED_RECORD)
            series->gone += event->record->n_gone_functions;
    }
}

static void on_started(void *user, const live_identity *process)
{
    member *one = user;
    live_recorder *self = one->recorder;
    one->recording.process = process;
    one->recording.start_ns = uv_hrtime();
    if (self->options.session.cpu_clock && process->is_dotnet)
        one->feed.cpu_clock = live_cpu_clock_create(self->tick.loop, process->pid);
    for (size_t sink = 0; sink < self->sink_count; sink++) {
        one->feed.keeps_descriptions |= self->options.sinks[sink]->period_ns != 0;
        if (is_copied(one, sink))
            one->feed.types = &self->types;
    }
    if (self->total.start_ns != 0)
        return;
    self->total.start_ns = one->recording.start_ns;
    uv_update_time(self->deadline.loop);
    if (self->options.duration_ns != 0)
        uv_timer_start(&self->deadline, on_deadline, self->options.duration_ns / NS_PER_MS, 0);
}

static const char *notice_of(const member *one)
{
    const Bp__Session *session = one->feed.summary.session;
    return session && session->notice[0] ? session->notice : NULL;
}

static int pass_on(member *one, const uint8_t *bytes, size_t size, bp_error *error)
{
    live_recorder *self = one->recorder;
    int status = live_feed_put(&one->feed, bytes, size, error);
    if (!one->is_flowing) {
        bp_buffer_put(&one->header, bytes, size);
        bytes = one->header.bytes;
        size = one->header.size;
    }
    for (size_t sink = 0; status == 0 && sink < self->sink_count && one->series[sink]; sink++)
        status = live_series_write(one->series[sink], bytes, size, error);
    return status;
}

static void on_bytes(void *user, const uint8_t *bytes, size_t size)
{
    member *one = user;
    live_recorder *self = one->recorder;
    const live_recorder_options *options = &self->options;
    bp_error error;
    if (check(self, pass_on(one, bytes, size, &error), &error) != 0) {
        leave(one);
        return;
    }
    if (!one->is_flowing && (one->is_flowing = one->feed.summary.started)) {
        one->recording.program = procfs_own_program(one->recording.process->pid);
        if (options->on_begin)
            options->on_begin(options->user, &one->recording);
    }
    if (!one->told_notice && (one->told_notice = notice_of(one) != NULL))
        tell(self, LIVE_NOTICE, "%s", notice_of(one));
    cut_if_due(one);
    self->total.bytes += size;
    if (options->most_bytes != 0 && self->total.bytes >= options->most_bytes &&
        !self->total.stopping) {
        tell(self, LIVE_NOTE, "Stopping at the size limit of %s",
             units_size(options->most_bytes).text);
        live_recorder_interrupt(self, 0);
    }
}

/* Once a trace has begun, any end leaves something to keep. */
static void on_ended(void *user, int status, const bp_error *error)
{
    member *one = user;
    bp_error silence;
    if (status == 0 && !one->is_flowing) {
        status = bp_fail(&silence, -ENODATA, "%s ended before it sent a trace; check its output",
                         live_target_name(one->target));
        error = &silence;
    }
    if (!one->is_flowing && !one->is_optional)
        check(one->recorder, status, error);
    else if (status != 0 && !one->recorder->total.failed)
        tell(one->recorder, LIVE_WARNING, "%s", error->message);
    leave(one);
}

/* Once. A runtime and its companion have one pid, but so have the programs that follow an exec. */
static void tell_of_further_process(live_recorder *self, live_target *process)
{
    const live_identity *further = live_target_identity(process);
    if (!further || !self->options.choice.command || self->total.stopping || self->is_done ||
        self->told_of_further)
        return;
    for (size_t index = 0; index < self->members.count; index++) {
        const live_identity *recorded = live_target_identity(self->members.items[index]->target);
        if (recorded && recorded->pid == further->pid)
            return;
    }
    self->told_of_further = true;
    tell(self, LIVE_WARNING,
         "process %" PRIu64 " is not recorded: only the command's first program is, "
         "until it calls exec; add --children to record them all",
         further->pid);
}

static bool on_process(void *user, live_target *process, bool is_chosen)
{
    live_recorder *self = user;
    if (!wants_more(self)) {
        tell_of_further_process(self, process);
        return false;
    }
    self->total.offered++;
    member *one = bp_allocate(NULL, sizeof *one);
    *one = (member){.recording.summary = &one->feed.summary,
                    .recorder = self,
                    .target = live_target_retain(process),
                    .feed = {.on_header = on_header, .on_event = on_event, .user = one},
                    .offered_ns = uv_hrtime(),
                    .is_optional = !is_chosen && self->options.grouping != LIVE_FIRST_PROCESS};
    one->session =
        live_session_start(process, &self->options.session,
                           &(live_session_handlers){on_started, on_bytes, on_named, on_ended, one});
    *bp_array_push(&self->members) = one;
    return true;
}

/* ---- The whole ---- */

static void start_source(live_recorder *self)
{
    bp_error error;
    if (check(self, live_source_start(&self->source, &error), &error) != 0)
        close_traces(self);
    else if (self->options.choice.listen)
        tell(self, LIVE_NOTE, "Listening on %s", self->source.listener->address);
}

/* A command tells of its end, so until then only cuts need every tick. */
static bool is_calm(const live_recorder *self)
{
    for (size_t sink = 0; sink < self->sink_count; sink++)
        if (self->options.sinks[sink]->period_ns != 0)
            return false;
    return self->source.command_is_running && !self->total.stopping;
}

static void on_tick(uv_timer_t *timer)
{
    live_recorder *self = timer->data;
    uint64_t now_ms = uv_now(timer->loop), looked_ms = self->looked_ms;
    bool is_look_due = looked_ms == 0 || now_ms - looked_ms >= LOOK_MS;
    if (is_look_due)
        self->looked_ms = now_ms;
    if (is_calm(self))
        uv_timer_start(timer, on_tick, LOOK_MS, TICK_MS);
    if (looked_ms == 0 && !self->total.stopping)
        start_source(self);
    else if (is_look_due && wants_more(self))
        live_source_look_around(&self->source);
    for (size_t index = 0; index < self->members.count; index++)
        cut_if_due(self->members.items[index]);
    finish_if_over(self);
}

live_recorder *live_recorder_start(uv_loop_t *loop, const live_recorder_options *options)
{
    live_recorder *self = bp_allocate(NULL, sizeof *self);
    self->options = *options;
    self->options.session.launched = options->choice.command != NULL;
    self->options.session.holds_forks = options->grouping != LIVE_FIRST_PROCESS;
    while (self->sink_count < LIVE_MAX_SINKS && options->sinks[self->sink_count])
        self->sink_count++;
    if (options->choice.process)
        live_target_retain(options->choice.process);
    self->source =
        (live_source){loop, &self->options.choice, &self->options.session, on_process, tick_soon,
                      tell, .user = self};
    uv_timer_init(loop, &self->tick);
    uv_timer_init(loop, &self->deadline);
    self->tick.data = self->deadline.data = self;
    tick_soon(self);
    return self;
}

static void on_closed(uv_handle_t *tick)
{
    bp_free(NULL, tick->data);
}

/* Handles are closed in the opposite order, so the others go before the memory does. */
void live_recorder_destroy(live_recorder *recorder)
{
    if (!recorder)
        return;
    recorder->options.on_end = NULL;
    recorder->options.on_message = NULL;
    recorder->options.on_done = NULL;
    live_recorder_abandon(recorder, 0);
    uv_close((uv_handle_t *)&recorder->tick, on_closed);
    uv_close((uv_handle_t *)&recorder->deadline, NULL);
    live_source_close(&recorder->source);
    live_target_release(recorder->options.choice.process);
    live_types_fini(&recorder->types);
    bp_map_fini(&recorder->repeats);
    bp_array_fini(&recorder->members);
}

live_progress live_recorder_progress(const live_recorder *recorder)
{
    live_progress progress = recorder->total;
    progress.running = recorder->members.count;
    for (size_t index = 0; index < recorder->members.count; index++)
        add_progress(&progress, recorder->members.items[index]);
    progress.command_is_running = recorder->source.command_is_running;
    progress.command_status = recorder->ends_command ? 0 : recorder->source.command_status;
    return progress;
}
