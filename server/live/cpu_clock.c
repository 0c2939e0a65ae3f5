#include "server/live/cpu_clock.h"

#include "schema/event_writer.h"
#include "server/live/procfs.h"
#include "server/support/units.h"

typedef int event_handler(void *user, const bp_event *event);

/* A process that connected from elsewhere may have any local one's pid. */
void live_cpu_clock_init(live_cpu_clock *clock, uv_loop_t *loop, uint64_t pid)
{
    *clock = (live_cpu_clock){0};
    if (procfs_runs_dotnet(pid))
        clock->states = live_thread_states_create(loop, pid);
}

void live_cpu_clock_fini(live_cpu_clock *clock)
{
    live_thread_states_destroy(clock->states);
    bp_map_fini(&clock->running);
}

static int put_session(const live_cpu_clock *clock, const bp_event *event, event_handler *hand_on,
                       void *user)
{
    Bp__Session session = BP__SESSION__INIT;
    session.format_version = BP_WRITER_FORMAT_VERSION;
    session.runtime_name = ".NET";
    session.interval_ns = NS_PER_MS;
    if (!clock->states)
        session.notice =
            "this .NET is out of sight, so its CPU time leaves native code out; attach "
            "with -p";
    session.clock = BP__CLOCK__CLOCK_CPU;
    Bp__Record record = BP__RECORD__INIT;
    record.session = &session;
    bp_event added = *event;
    added.kind = BP_DECODED_RECORD;
    added.record = &record;
    added.packed = (bp_cursor){0};
    return hand_on(user, &added);
}

static int put_sample(live_cpu_clock *clock, const bp_event *event, event_handler *hand_on,
                      void *user)
{
    static const uint32_t running_state = 2;
    bp_reader_event raw = *event->raw;
    bp_event changed = *event;
    changed.raw = &raw;
    if (event->sample.waiting && clock->states &&
        live_thread_was_running(clock->states, raw.thread, raw.ticks)) {
        changed.sample.waiting = false;
        raw.payload = bp_cursor_over(&running_state, sizeof running_state);
    }
    const uint64_t *kept_ticks = bp_map_find(&clock->running, raw.thread);
    if (kept_ticks && clock->states && raw.ticks > *kept_ticks)
        live_thread_spend(clock->states, raw.thread, raw.ticks - *kept_ticks);
    if (!changed.sample.waiting && raw.stack && raw.stack->depth > 0 &&
        (!clock->states || live_thread_has_cpu_time(clock->states, raw.thread, raw.ticks))) {
        *bp_map_insert(&clock->running, raw.thread) = raw.ticks;
    } else if (kept_ticks) {
        bp_map_remove(&clock->running, raw.thread);
        raw.stack = NULL;
    } else {
        return 0;
    }
    return hand_on(user, &changed);
}

int live_cpu_clock_convert(live_cpu_clock *clock, const bp_event *event, event_handler *hand_on,
                           void *user)
{
    int status = clock->has_session ? 0 : put_session(clock, event, hand_on, user);
    clock->has_session = true;
    if (status != 0)
        return status;
    return event->kind == BP_DECODED_SAMPLE ? put_sample(clock, event, hand_on, user)
                                            : hand_on(user, event);
}
