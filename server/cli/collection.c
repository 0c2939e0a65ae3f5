#include "server/cli/collection.h"

#include <stdio.h>
#include <unistd.h>

#include "server/cli/recording_messages.h"
#include "server/cli/stop_requests.h"

#define TICK_MS 100
#define TICKS_OF_PATIENCE 10
#define TICKS_TO_CONNECT 100
#define TURNS_TO_CLOSE 4

typedef struct {
    cli_collector *collector;
    live_recorder_options options;
    signal_set signals;
    cli_progress_display display;
    uv_timer_t tick;
    uint64_t ticks;
    uint64_t stopping_ticks;
    bool is_urged; /* by a second Ctrl+C */
    bool is_done;
} collection;

/* ---- Messages ---- */

static void prepare_for_message(const collection *self)
{
    if (self->collector->on_message)
        self->collector->on_message(self->collector->user);
}

/* What befalls one of several processes is no reason to take a full screen away. */
static bool keeps_screen(const collection *self)
{
    live_progress progress = live_recorder_progress(self->collector->running);
    return self->collector->owns_terminal && !progress.stopping &&
           self->options.grouping != LIVE_FIRST_PROCESS;
}

static void on_message(void *user, live_severity severity, const char *text)
{
    collection *self = user;
    cli_collector *collector = self->collector;
    if (severity == LIVE_NOTICE || (severity == LIVE_WARNING && keeps_screen(self))) {
        bool is_new = strncmp(collector->notice, text, sizeof collector->notice - 1) != 0;
        snprintf(collector->notice, sizeof collector->notice, "%s", text);
        if (collector->owns_terminal || !is_new)
            return;
    }
    prepare_for_message(self);
    if (severity == LIVE_FAILURE)
        cli_fail("%s", text);
    else if (severity == LIVE_NOTE)
        cli_note("%s", text);
    else
        cli_warn("%s", text);
}

static void on_begin(void *user, const live_recording *recording)
{
    const collection *self = user;
    const cli_collector *collector = self->collector;
    if (!collector->owns_terminal && !collector->is_quiet)
        cli_tell_start(&self->options, recording->process);
    if (collector->on_begin)
        collector->on_begin(collector->user, recording);
}

static void on_end(void *user, const live_recording *recording)
{
    const collection *self = user;
    if (self->collector->on_end)
        self->collector->on_end(self->collector->user, recording);
    if (self->collector->is_quiet || keeps_screen(self))
        return;
    prepare_for_message(self);
    cli_tell_end(&self->options, recording);
}

/* ---- Stopping ---- */

static void on_signal(void *user, int signal_number)
{
    collection *self = user;
    live_progress progress = live_recorder_progress(self->collector->running);
    if (signal_number == SIGINT && progress.stopping && progress.running > 0)
        self->is_urged = true;
    else
        live_recorder_interrupt(self->collector->running, signal_number);
}

/* Even an urged stop gets a moment, since `timeout` and `npm` deliver one interrupt twice. */
static void follow_stop(collection *self, const live_progress *progress)
{
    if (++self->stopping_ticks < TICKS_OF_PATIENCE)
        return;
    if (self->is_urged && progress->running > 0) {
        live_recorder_abandon(self->collector->running, SIGINT);
    } else if (self->stopping_ticks == TICKS_OF_PATIENCE) {
        prepare_for_message(self);
        if (progress->running > 0)
            cli_note("Waiting for the end of the trace; Ctrl+C keeps what has arrived");
        else if (progress->command_is_running)
            cli_note("Waiting for the command to exit");
    }
}

static void on_tick(uv_timer_t *timer)
{
    collection *self = timer->data;
    const cli_collector *collector = self->collector;
    char **command = self->options.choice.command;
    live_progress progress = live_recorder_progress(collector->running);
    if (!collector->shows_no_progress && progress.start_ns != 0 && progress.running > 0)
        cli_tell_progress(&self->display, &progress);
    if (!collector->owns_terminal && !collector->is_quiet && !command && cli_enter_was_pressed())
        live_recorder_stop(collector->running);
    if (progress.stopping)
        follow_stop(self, &progress);
    else if (++self->ticks == TICKS_TO_CONNECT && progress.offered == 0 && command)
        cli_note("Nothing is recorded yet: waiting for a provider or .NET in '%s' to connect",
                 command[0]);
}

static void on_done(void *user)
{
    collection *self = user;
    self->is_done = true;
    uv_stop(self->tick.loop);
}

/* ---- The whole ---- */

static int stream_for_command(const cli_collector *collector, int descriptor)
{
    if (descriptor == STDOUT_FILENO && collector->owns_output)
        descriptor = STDERR_FILENO;
    return collector->owns_terminal && isatty(descriptor) ? -1 : descriptor;
}

static void complete_options(collection *self, bool keep_tty)
{
    live_recorder_options *options = &self->options;
    live_choice *choice = &options->choice;
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        choice->command_streams[descriptor] = stream_for_command(self->collector, descriptor);
    choice->shields_command =
        live_is_in_foreground() && !keep_tty && !self->collector->owns_terminal;
    self->display.shares_terminal =
        choice->command && isatty(choice->command_streams[STDOUT_FILENO]);
    memcpy(options->sinks, self->collector->sinks, sizeof options->sinks);
    options->on_begin = on_begin;
    options->on_end = on_end;
    options->on_message = on_message;
    options->on_done = on_done;
    options->user = self;
}

static void explain_silence(const live_choice *choice)
{
    if (choice->name)
        cli_fail("nothing was recorded, since no process named '%s' connected", choice->name);
    else if (choice->command)
        cli_fail("nothing was recorded, since no provider in '%s' connected; %s%s",
                 choice->command[0],
                 choice->inject ? "it must run a Python or Lua that a host was built for, or .NET"
                                : "add --inject for Python or Lua, or use blockpipe-mono for Mono",
                 geteuid() == 0 ? ". If it changes its user, set a TMPDIR that is open to that one"
                                : "");
    else if (choice->listen)
        cli_fail("nothing was recorded, since no process connected; give it the address in "
                 "DOTNET_DiagnosticPorts");
    else
        cli_fail("nothing was recorded, since no process answered");
}

int cli_collect(const cli_target *target, cli_collector *collector)
{
    uv_loop_t *loop = uv_default_loop();
    collector->failed = true;
    if (!loop)
        return cli_fail("cannot create an event loop; raise the limit on open files");
    collection self = {collector, target->recorder, .tick.data = &self};
    complete_options(&self, target->keep_tty);
    cli_catch_stop_signals(&self.signals, loop, on_signal, &self);
    uv_timer_init(loop, &self.tick);
    uv_timer_start(&self.tick, on_tick, TICK_MS, TICK_MS);
    collector->running = live_recorder_start(loop, &self.options);
    while (!self.is_done)
        uv_run(loop, UV_RUN_ONCE);
    live_progress progress = live_recorder_progress(collector->running);
    cli_clear_status();
    live_recorder_destroy(collector->running);
    collector->running = NULL;
    signal_set_close(&self.signals);
    uv_close((uv_handle_t *)&self.tick, NULL);
    for (int turn = 0; turn < TURNS_TO_CLOSE; turn++)
        uv_run(loop, UV_RUN_NOWAIT);
    if (progress.failed)
        return CLI_FAILURE;
    collector->failed = progress.start_ns == 0;
    if (collector->failed)
        explain_silence(&self.options.choice);
    return collector->failed && progress.command_status == 0 ? CLI_FAILURE
                                                             : progress.command_status;
}
