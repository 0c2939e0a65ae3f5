#include "server/cli/collection.h"

#include <errno.h>
#include <unistd.h>

#include "server/cli/messages.h"
#include "server/cli/recording_messages.h"
#include "server/cli/stop_requests.h"
#include "server/cli/target_source.h"
#include "server/support/units.h"

#define TICK_MS 100
#define TICKS_BETWEEN_DROPS 100
#define TICKS_OF_PATIENCE 10
#define TICKS_TO_CONNECT 100
#define TURNS_TO_CLOSE 4

typedef struct {
    cli_recording recording;
    cli_collection *collection;
    live_target *target;
    bp_buffer header; /* held back until it is whole, since a part of it is no trace */
    uint64_t start_ns;
    bool began;     /* on_begin has succeeded */
    bool announced; /* the trace's header has arrived */
    bool stopped;   /* it was asked to end its trace */
    bool told_notice;
} participant;

struct cli_collection {
    const cli_target *target;
    cli_collector *collector;
    cli_source source;
    cli_stop_signals signals;
    uv_timer_t tick;
    uv_timer_t deadline;
    BP_ARRAY(participant *) participants;
    uint64_t start_ns;      /* of the first recording, or 0 */
    profile_progress total; /* bytes of all recordings; samples and losses of those that ended */
    cli_progress_display progress;
    uint64_t ticks;
    uint64_t stopping_ticks;
    int signal_for_child; /* to send once the recordings have ended */
    bool is_urged;        /* by a second Ctrl+C */
    bool took_one, stopping, ends_child, done;
};

/* ---- Ending ---- */

/* A signal may kill, so it waits until the traces that were asked to end are whole. */
static void signal_child_if_due(cli_collection *self)
{
    for (size_t index = 0; index < self->participants.count; index++)
        if (self->participants.items[index]->stopped)
            return;
    if (self->signal_for_child != 0)
        cli_source_signal_child(&self->source, self->signal_for_child);
    self->signal_for_child = 0;
}

static void finish_if_done(cli_collection *self)
{
    bool awaits_orphans = cli_source_awaits_orphans(&self->source);
    signal_child_if_due(self);
    if (self->done || self->participants.count > 0 || self->source.child_is_running)
        return;
    if (self->target->launch)
        self->done = self->stopping || !awaits_orphans;
    else
        self->done = self->stopping || (self->took_one && !self->collector->every_process);
}

/* .NET sends its counts as it exits, so its trace stays open if it is about to be told to. */
static bool is_to_end_by_itself(const participant *member)
{
    const cli_collection *self = member->collection;
    return member->began && member->recording.process->is_dotnet &&
           self->target->session.counts > LIVE_COUNTS_NONE && self->signal_for_child != 0 &&
           self->source.child_is_running && !self->stopping;
}

static void stop_recordings(cli_collection *self)
{
    for (size_t index = 0; index < self->participants.count; index++) {
        participant *member = self->participants.items[index];
        member->stopped = !is_to_end_by_itself(member);
        if (member->stopped)
            live_session_stop(member->recording.session);
    }
    self->stopping = true;
    finish_if_done(self);
}

void cli_collection_stop(cli_collection *collection)
{
    if (!collection->ends_child && collection->source.child_is_running) {
        collection->ends_child = true;
        collection->signal_for_child = SIGTERM;
    }
    stop_recordings(collection);
}

static void prepare_for_message(const cli_collection *self)
{
    if (self->collector->on_message)
        self->collector->on_message(self->collector->user);
}

static void report_failure(cli_collection *self, const bp_error *error)
{
    self->collector->failed = true;
    prepare_for_message(self);
    cli_fail("%s", error->message);
}

static void add_progress(profile_progress *total, const participant *member)
{
    profile_progress own = profile_builder_progress(member->recording.builder);
    total->samples += own.samples;
    total->lost_events += own.lost_events;
}

static void leave(participant *member)
{
    cli_collection *self = member->collection;
    const cli_collector *collector = self->collector;
    cli_recording *recording = &member->recording;
    bp_error error;
    if (member->announced && !collector->failed) {
        prepare_for_message(self);
        cli_tell_end(self->target, recording->process, recording->builder,
                     uv_hrtime() - member->start_ns, member->stopped);
    }
    if (member->began && collector->on_end && collector->on_end(collector->user, recording, &error))
        report_failure(self, &error);
    if (!member->began && self->source.hub)
        live_resume(member->target);
    add_progress(&self->total, member);
    live_session_destroy(recording->session);
    profile_builder_destroy(recording->builder);
    live_target_release(member->target);
    size_t index = 0;
    while (self->participants.items[index] != member)
        index++;
    self->participants.items[index] = self->participants.items[--self->participants.count];
    bp_buffer_fini(&member->header);
    bp_free(NULL, member);
    finish_if_done(self);
}

/* A launched command runs on: it is not to blame. */
static void fail(participant *member, const bp_error *error)
{
    cli_collection *self = member->collection;
    report_failure(self, error);
    leave(member);
    stop_recordings(self);
}

static void abandon(cli_collection *self)
{
    while (self->participants.count > 0) {
        self->participants.items[0]->stopped = true;
        leave(self->participants.items[0]);
    }
    self->done = true;
}

static void on_signal(void *user, int signal_number)
{
    cli_collection *self = user;
    if (signal_number == SIGINT && self->stopping && self->participants.count > 0) {
        self->is_urged = true;
        return;
    }
    self->signal_for_child = signal_number;
    stop_recordings(self);
}

static void on_deadline(uv_timer_t *timer)
{
    cli_collection_stop(timer->data);
}

static void on_child_exit(void *user)
{
    finish_if_done(user);
}

/* ---- One process ---- */

static void on_started(void *user, const live_identity *process)
{
    participant *member = user;
    cli_collection *self = member->collection;
    const cli_collector *collector = self->collector;
    member->recording.process = process;
    member->start_ns = uv_hrtime();
    bp_error error;
    if (collector->on_begin && collector->on_begin(collector->user, &member->recording, &error)) {
        fail(member, &error);
        return;
    }
    member->began = true;
    if (self->start_ns != 0)
        return;
    self->start_ns = member->start_ns;
    uv_update_time(self->deadline.loop);
    if (self->target->duration_ns != 0)
        uv_timer_start(&self->deadline, on_deadline, self->target->duration_ns / NS_PER_MS, 0);
}

static void tell_news(participant *member)
{
    profile_progress progress = profile_builder_progress(member->recording.builder);
    bool quiet = member->collection->collector->owns_terminal;
    if (progress.started && !member->announced && !quiet)
        cli_tell_start(member->collection->target, member->recording.process);
    if (progress.notice && !member->told_notice && !quiet)
        cli_warn("%s", progress.notice);
    member->announced = progress.started;
    member->told_notice = progress.notice != NULL;
}

static int pass_on(participant *member, const uint8_t *bytes, size_t size, bp_error *error)
{
    const cli_collector *collector = member->collection->collector;
    if (!member->announced) {
        bp_buffer_put(&member->header, bytes, size);
        bytes = member->header.bytes;
        size = member->header.size;
    }
    if (!collector->on_bytes || !profile_builder_progress(member->recording.builder).started)
        return 0;
    return collector->on_bytes(collector->user, &member->recording, bytes, size, error);
}

static void on_bytes(void *user, const uint8_t *bytes, size_t size)
{
    participant *member = user;
    cli_collection *self = member->collection;
    const cli_collector *collector = self->collector;
    bp_error error;
    int status = profile_builder_feed(member->recording.builder, bytes, size, &error);
    if (status == 0)
        status = pass_on(member, bytes, size, &error);
    if (status != 0) {
        fail(member, &error);
        return;
    }
    tell_news(member);
    self->total.bytes += size;
    if (collector->most_bytes != 0 && self->total.bytes >= collector->most_bytes &&
        !self->stopping) {
        cli_note("Stopping at the size limit of %s", units_size(collector->most_bytes).text);
        stop_recordings(self);
    }
}

static void on_named(void *user)
{
    participant *member = user;
    const cli_collector *collector = member->collection->collector;
    bp_error error;
    if (collector->on_named && collector->on_named(collector->user, &member->recording, &error))
        fail(member, &error);
}

/* Once a trace has begun, any end leaves something to keep. */
static void on_ended(void *user, int status, const bp_error *error)
{
    participant *member = user;
    cli_collection *self = member->collection;
    bp_error silence;
    if (status == 0 && !member->announced) {
        status = bp_fail(&silence, -ENODATA, "%s ended before it sent a trace; check its output",
                         live_target_name(member->target));
        error = &silence;
    }
    bool one_of_many = self->collector->every_process && self->source.hub;
    if (status != 0 && !member->announced && !one_of_many) {
        fail(member, error);
        return;
    }
    if (status != 0) {
        prepare_for_message(self);
        cli_warn("%s", error->message);
    }
    leave(member);
}

static bool on_process(void *user, live_target *process)
{
    cli_collection *self = user;
    if (self->stopping || (self->took_one && !self->collector->every_process))
        return false;
    self->took_one = true;
    participant *member = bp_allocate(NULL, sizeof *member);
    member->collection = self;
    member->target = live_target_retain(process);
    member->recording.builder = profile_builder_create(NULL);
    member->recording.session = live_session_start(
        process, &self->target->session,
        &(live_session_handlers){on_started, on_bytes, on_named, on_ended, member});
    *bp_array_push(&self->participants) = member;
    return true;
}

/* ---- The whole ---- */

static void show_progress(cli_collection *self)
{
    if (self->collector->shows_no_progress || self->start_ns == 0 || self->participants.count == 0)
        return;
    profile_progress total = self->total;
    for (size_t index = 0; index < self->participants.count; index++)
        add_progress(&total, self->participants.items[index]);
    cli_tell_progress(&self->progress, &total, uv_hrtime() - self->start_ns,
                      self->participants.count);
}

static void explain_delay(const cli_collection *self)
{
    prepare_for_message(self);
    if (self->participants.count > 0)
        cli_note("Waiting for the end of the trace; Ctrl+C keeps what has arrived");
    else if (self->source.child_is_running)
        cli_note("Waiting for the command to exit");
}

/* Even an urged stop gets a moment, since `timeout` and `npm` deliver one interrupt twice. */
static void follow_stop(cli_collection *self)
{
    if (++self->stopping_ticks < TICKS_OF_PATIENCE)
        return;
    if (self->is_urged && self->participants.count > 0) {
        self->signal_for_child = SIGINT;
        abandon(self);
    } else if (self->stopping_ticks == TICKS_OF_PATIENCE) {
        explain_delay(self);
    }
}

static void on_tick(uv_timer_t *timer)
{
    cli_collection *self = timer->data;
    const cli_collector *collector = self->collector;
    bool drops = ++self->ticks % TICKS_BETWEEN_DROPS == 0 && collector->drops_profile;
    for (size_t index = self->participants.count; index-- > 0;) {
        participant *member = self->participants.items[index];
        bp_error error;
        if (!member->announced)
            continue;
        if (drops)
            profile_builder_start_interval(member->recording.builder);
        if (collector->on_tick && collector->on_tick(collector->user, &member->recording, &error))
            fail(member, &error);
    }
    if (!collector->owns_terminal && !self->target->launch && cli_enter_was_pressed())
        cli_collection_stop(self);
    if (self->stopping)
        follow_stop(self);
    else if (self->ticks == TICKS_TO_CONNECT && !self->took_one && self->source.child_is_running)
        cli_note("Nothing is recorded yet: waiting for a provider or .NET in '%s' to connect",
                 self->target->launch[0]);
    show_progress(self);
    finish_if_done(self);
}

static int stream_for_child(const cli_collector *collector, int descriptor)
{
    if (descriptor == STDOUT_FILENO && collector->owns_output)
        descriptor = STDERR_FILENO;
    return collector->owns_terminal && isatty(descriptor) ? -1 : descriptor;
}

static void start(cli_collection *self, uv_loop_t *loop)
{
    self->source = (cli_source){.target = self->target,
                                .on_process = on_process,
                                .on_child_exit = on_child_exit,
                                .user = self};
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        self->source.child_streams[descriptor] = stream_for_child(self->collector, descriptor);
    self->source.shields_child =
        cli_is_in_foreground() && !self->target->keep_tty && !self->collector->owns_terminal;
    self->progress.shares_terminal =
        self->target->launch && isatty(self->source.child_streams[STDOUT_FILENO]);
    cli_catch_stop_signals(&self->signals, loop, on_signal, self);
    uv_timer_init(loop, &self->tick);
    uv_timer_init(loop, &self->deadline);
    self->tick.data = self->deadline.data = self;
    uv_timer_start(&self->tick, on_tick, TICK_MS, TICK_MS);
    bp_error error;
    if (cli_source_start(&self->source, loop, &error) != 0) {
        report_failure(self, &error);
        self->done = true;
    }
}

static int conclude(cli_collection *self)
{
    const cli_target *target = self->target;
    int status = self->ends_child ? CLI_SUCCESS : self->source.child_status;
    if (self->collector->failed)
        return CLI_FAILURE;
    if (self->start_ns != 0)
        return status;
    self->collector->failed = true;
    if (target->name)
        cli_fail("nothing was recorded, since no process named '%s' connected", target->name);
    else if (target->launch)
        cli_fail("nothing was recorded, since no provider in '%s' connected; run the program with "
                 "blockpipe-lua, blockpipe-python, blockpipe-mono or dotnet",
                 target->launch[0]);
    else
        cli_fail("nothing was recorded, since no process connected; give it the address in "
                 "DOTNET_DiagnosticPorts");
    return status != CLI_SUCCESS ? status : CLI_FAILURE;
}

int cli_collect(const cli_target *target, cli_collector *collector)
{
    uv_loop_t *loop = uv_default_loop();
    if (!loop) {
        collector->failed = true;
        return cli_fail("cannot create an event loop; raise the limit on open files");
    }
    cli_collection self = {.target = target, .collector = collector};
    collector->running = &self;
    start(&self, loop);
    while (!self.done)
        uv_run(loop, UV_RUN_ONCE);
    abandon(&self);
    collector->running = NULL;
    cli_clear_status();
    cli_source_close(&self.source);
    cli_release_stop_signals(&self.signals);
    uv_close((uv_handle_t *)&self.tick, NULL);
    uv_close((uv_handle_t *)&self.deadline, NULL);
    for (int turn = 0; turn < TURNS_TO_CLOSE; turn++)
        uv_run(loop, UV_RUN_NOWAIT);
    bp_array_fini(&self.participants);
    return conclude(&self);
}

static int keep_profile(void *user, cli_recording *recording, bp_error *error)
{
    (void)error;
    if (profile_builder_progress(recording->builder).started)
        *(profile **)user = profile_builder_build(recording->builder);
    return 0;
}

profile *cli_collect_profile(const cli_target *target, int *status)
{
    profile *result = NULL;
    cli_collector collector = {.on_end = keep_profile, .user = &result};
    *status = cli_collect(target, &collector);
    if (!collector.failed || !result)
        return result;
    profile_destroy(result);
    return NULL;
}
