#include "server/live/session.h"

#include <errno.h>

#include "server/live/inquiry.h"
#include "server/live/procfs.h"
#include "server/live/splice.h"

#define TICK_MS 250
/* .NET lists its whole heap before it answers. */
#define HEAP_REPLY_TIMEOUT_MS 600000
#define SILENT_TICKS_AFTER_STOP 120
/* A rundown costs the process time, so each waits twice as long as the one before. */
#define FIRST_NAME_DELAY_TICKS 2
#define LONGEST_NAME_DELAY_TICKS 120

struct live_session {
    live_target *target;
    live_options options;
    live_session_handlers handlers;
    live_inquiry inquiry;
    live_call *trace;
    uv_timer_t timer;
    bool stopping, over;
    unsigned silent_ticks;

    /* Only for .NET. */
    live_splice *splice;
    live_call *rundown;
    bool needs_rundown;
    unsigned name_delay_ticks;
    unsigned ticks_since_rundown;
    bool names_are_awaited;
    live_call *counts;    /* of its companion */
    bool trace_has_ended; /* before that of the counts */
};

void live_resume(live_target *target)
{
    live_call_ask(NULL, target, BP_IPC_RESUME, &(live_call_handlers){0});
}

static void close_connections(live_session *session)
{
    session->over = true;
    uv_timer_stop(&session->timer);
    live_call_cancel(session->inquiry.call);
    live_call_cancel(session->trace);
    live_call_cancel(session->rundown);
    live_call_cancel(session->counts);
}

static void end(live_session *session, int status, const bp_error *error)
{
    if (session->over)
        return;
    close_connections(session);
    if (session->handlers.on_ended)
        session->handlers.on_ended(session->handlers.user, status, error);
}

static void deliver(live_session *session, const uint8_t *bytes, size_t size)
{
    if (size > 0 && session->handlers.on_bytes)
        session->handlers.on_bytes(session->handlers.user, bytes, size);
}

static void deliver_spliced(live_session *session)
{
    bp_buffer *output = live_splice_output(session->splice);
    deliver(session, output->bytes, output->size);
    bp_buffer_clear(output);
}

/* ---- .NET's names ---- */

static void on_rundown_data(void *user, const uint8_t *bytes, size_t size)
{
    live_session *session = user;
    session->silent_ticks = 0;
    live_splice_feed_rundown(session->splice, bytes, size);
    deliver_spliced(session);
}

static void report_names(live_session *session)
{
    bool awaited = session->names_are_awaited;
    session->names_are_awaited = false;
    if (awaited && session->handlers.on_named)
        session->handlers.on_named(session->handlers.user);
}

/* A failure costs only names, and the rundown at the end of the trace still brings them. */
static void on_rundown_end(void *user, int status, const bp_error *error)
{
    (void)status;
    (void)error;
    live_session *session = user;
    live_splice_end_rundown(session->splice);
    deliver_spliced(session);
    session->ticks_since_rundown = 0;
    if (!session->over)
        report_names(session);
}

static void start_rundown(live_session *session)
{
    bp_ipc_collect request = {
        .buffer_megabytes = 256, .rundown_keywords = BP_IPC_DEFAULT_RUNDOWN, .stacks = true};
    bp_ipc_collect_add(&request, "Blockpipe-Names", 0, 0, NULL); /* the list may not be empty */
    bp_buffer message = {0};
    bp_ipc_put_collect(&message, &request, 0);
    live_call_start(&session->rundown, session->target, message, LIVE_REPLY_TIMEOUT_MS,
                    &(live_call_handlers){NULL, on_rundown_data, on_rundown_end, session});
    live_call_stop_trace(session->rundown);
    bp_ipc_collect_fini(&request);
    live_splice_begin_rundown(session->splice);
    session->needs_rundown = false;
    /* A page has no other source of names, and may be closed at any moment. */
    if (!live_target_identity(session->target)->is_in_page)
        session->name_delay_ticks *= 2;
    if (session->name_delay_ticks > LONGEST_NAME_DELAY_TICKS)
        session->name_delay_ticks = LONGEST_NAME_DELAY_TICKS;
}

/* Compiled code announces itself, but precompiled code is named only by a rundown. */
static void keep_names_fresh(live_session *session)
{
    if (session->rundown || session->stopping)
        return;
    bool due = session->names_are_awaited || session->needs_rundown ||
               ++session->ticks_since_rundown >= session->name_delay_ticks;
    if (due && session->splice && live_splice_is_open(session->splice) &&
        (live_splice_lacks_names(session->splice) || session->needs_rundown))
        start_rundown(session);
    else
        report_names(session);
}

/* ---- The trace ---- */

static void on_tick(uv_timer_t *timer)
{
    live_session *session = timer->data;
    bp_error error;
    if (session->stopping && !session->trace && !session->trace_has_ended)
        end(session, bp_fail(&error, -ECANCELED, "stopped before the recording began"), &error);
    else if (!session->stopping)
        keep_names_fresh(session);
    else if (++session->silent_ticks > SILENT_TICKS_AFTER_STOP)
        end(session,
            bp_fail(&error, -ETIMEDOUT, "%s did not finish the trace; what arrived is kept",
                    live_target_name(session->target)),
            &error);
}

static void on_accepted(void *user, bp_cursor payload)
{
    (void)payload;
    live_session *session = user;
    const live_identity *process = live_target_identity(session->target);
    const live_options *options = &session->options;
    session->needs_rundown = session->splice && !process->is_in_page && !options->launched &&
                             !options->is_brief && !options->without_samples;
    live_resume(session->target);
    if (session->handlers.on_started)
        session->handlers.on_started(session->handlers.user, process);
}

static void on_trace_data(void *user, const uint8_t *bytes, size_t size)
{
    live_session *session = user;
    session->silent_ticks = 0;
    if (!session->splice) {
        deliver(session, bytes, size);
        return;
    }
    bp_error error;
    int status = live_splice_feed(session->splice, bytes, size, &error);
    deliver_spliced(session);
    if (status != 0)
        end(session, status, &error);
    else if (!session->over && session->needs_rundown)
        keep_names_fresh(session);
}

static void on_trace_end(void *user, int status, const bp_error *error)
{
    live_session *session = user;
    session->trace_has_ended = true;
    if (status != 0 || !session->counts)
        end(session, status, error);
}

static void start_call(live_session *session, live_call **place, live_target *target,
                       live_recipient recipient, const live_call_handlers *handlers)
{
    bp_buffer message = {0};
    bp_error error;
    int status = live_put_request(&session->options, recipient, &message, &error);
    bool takes_heap = session->options.heap != LIVE_NO_HEAP;
    if (status == 0 && !session->stopping)
        live_call_start(place, target, message,
                        takes_heap ? HEAP_REPLY_TIMEOUT_MS : LIVE_REPLY_TIMEOUT_MS, handlers);
    else
        bp_buffer_fini(&message);
    if (status != 0)
        end(session, status, &error);
}

static void start_trace(live_session *session, live_recipient recipient)
{
    start_call(session, &session->trace, session->target, recipient,
               &(live_call_handlers){on_accepted, on_trace_data, on_trace_end, session});
}

/* ---- Counts beside .NET. They start first, since the trace's start resumes the program. ---- */

static void on_counts_accepted(void *user, bp_cursor payload)
{
    (void)payload;
    live_session *session = user;
    live_splice_feed_counts(session->splice, NULL, 0);
    start_trace(session, LIVE_TO_DOTNET_WITH_COMPANION);
}

static void on_counts_data(void *user, const uint8_t *bytes, size_t size)
{
    live_session *session = user;
    session->silent_ticks = 0;
    live_splice_feed_counts(session->splice, bytes, size);
    deliver_spliced(session);
}

static void on_counts_end(void *user, int status, const bp_error *error)
{
    live_session *session = user;
    live_splice_end_counts(session->splice);
    deliver_spliced(session);
    if (!session->trace && (!session->stopping || session->trace_has_ended))
        end(session, status, error);
}

static void on_identified(void *user, int status, const bp_error *error)
{
    live_session *session = user;
    if (status != 0) {
        end(session, status, error);
        return;
    }
    const live_identity *process = live_target_identity(session->target);
    live_target *companion = NULL;
    if (process->is_dotnet && session->options.heap == LIVE_NO_HEAP) {
        session->splice = live_splice_create(
            !process->is_in_page && procfs_runs_dotnet(process->pid) ? process->pid : 0);
        if (!live_refuses_counts(&session->options))
            companion = live_target_companion(session->target, session->options.launched);
    }
    if (companion)
        start_call(
            session, &session->counts, companion, LIVE_TO_COMPANION,
            &(live_call_handlers){on_counts_accepted, on_counts_data, on_counts_end, session});
    else
        start_trace(session, !process->is_dotnet   ? LIVE_TO_PROVIDER
                             : process->is_in_page ? LIVE_TO_DOTNET_IN_PAGE
                                                   : LIVE_TO_DOTNET);
    live_target_release(companion);
}

static void on_first_turn(uv_timer_t *timer)
{
    live_session *session = timer->data;
    uv_timer_start(timer, on_tick, TICK_MS, TICK_MS);
    if (live_target_identity(session->target))
        on_identified(session, 0, NULL);
    else
        live_inquiry_start(&session->inquiry, session->target, on_identified, session);
}

live_session *live_session_start(live_target *target, const live_options *options,
                                 const live_session_handlers *handlers)
{
    live_session *session = bp_allocate(NULL, sizeof *session);
    *session = (live_session){live_target_retain(target), *options, *handlers,
                              .timer.data = session, .name_delay_ticks = FIRST_NAME_DELAY_TICKS};
    uv_timer_init(live_target_loop(target), &session->timer);
    uv_timer_start(&session->timer, on_first_turn, 0, 0);
    return session;
}

void live_session_stop(live_session *session)
{
    session->stopping = true;
    live_call_stop_trace(session->trace);
    live_call_stop_trace(session->counts);
}

void live_session_fetch_names(live_session *session)
{
    session->names_are_awaited = true;
}

static void on_closed(uv_handle_t *timer)
{
    live_session *session = timer->data;
    live_splice_destroy(session->splice);
    live_target_release(session->target);
    bp_free(NULL, session);
}

void live_session_destroy(live_session *session)
{
    if (!session)
        return;
    close_connections(session);
    uv_close((uv_handle_t *)&session->timer, on_closed);
}
