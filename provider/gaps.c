#include "provider/gaps.h"

#include "provider/catalog.h"

/* A turn that is this late may have been held up by a stop. */
#define LATE_TURN_NS (BP_PULSE_NS + 15 * BP_MILLISECOND)

/* Where the system does not say, one this late was, if the process hardly ran meanwhile. */
#define VERY_LATE_TURN_NS (500 * BP_MILLISECOND)

/* ---- Stops ---- */

static void add_stop(bp_provider *provider, bp_stretch stop)
{
    bp_gaps *gaps = &provider->gaps;
    if (gaps->stop_count == BP_REMEMBERED_STOPS)
        memmove(gaps->stops, gaps->stops + 1, --gaps->stop_count * sizeof *gaps->stops);
    gaps->stops[gaps->stop_count++] = stop;
    for (bp_session *session = NULL; (session = bp_next_session(provider, session));)
        if (session->state == BP_SESSION_RUNNING && session->request.interval_ns)
            session->samples.losses.stopped_ns +=
                stop.end_ns - bp_later(stop.start_ns, session->start_ns);
}

static bool was_stopped(bp_provider *provider, uint64_t pause_ns)
{
    if (bp_loop_has_own_table(provider->loop))
        return bp_loop_saw_stop(provider->loop, provider->gaps.pulse_ns);
    uint64_t cpu_ns = bp_platform_process_cpu_ns();
    bool has_run = cpu_ns - provider->gaps.pulse_cpu_ns > pause_ns / 4 + BP_MILLISECOND;
    return pause_ns >= VERY_LATE_TURN_NS && !has_run;
}

/* Asking takes time on a busy machine, and a stop may fall into just that. */
static bool was_stopped_until_now(bp_provider *provider, uint64_t now_ns)
{
    uint64_t pulse_ns = provider->gaps.pulse_ns;
    if (pulse_ns == 0 || now_ns - pulse_ns < LATE_TURN_NS)
        return false;
    if (was_stopped(provider, now_ns - pulse_ns))
        return true;
    uint64_t answered_ns = bp_platform_now_ns();
    return answered_ns - now_ns >= LATE_TURN_NS && was_stopped(provider, answered_ns - pulse_ns);
}

bool bp_gaps_need_pulse(const bp_provider *provider)
{
    for (const bp_session *session = NULL; (session = bp_next_session(provider, session));)
        if (!bp_request_only_covers(&session->request))
            return provider->options.driver == BP_DRIVER_THREAD;
    return false;
}

/* No sample is encoded but in a turn, so none that spans the stop has gone out yet. */
void bp_gaps_look_for_stop(bp_provider *provider, uint64_t now_ns)
{
    bp_gaps *gaps = &provider->gaps;
    if (!bp_gaps_need_pulse(provider)) {
        gaps->pulse_ns = 0;
        return;
    }
    bp_stretch stop = {gaps->pulse_host_ns, bp_now_ns(provider)};
    if (was_stopped_until_now(provider, now_ns)) {
        /* The stop may have come after both clocks were read. */
        now_ns = bp_platform_now_ns();
        stop.end_ns = bp_now_ns(provider);
        bp_lock_acquire(provider->lock);
        add_stop(provider, stop);
        bp_lock_release(provider->lock);
    }
    gaps->pulse_ns = now_ns;
    gaps->pulse_host_ns = stop.end_ns;
    if (!bp_loop_has_own_table(provider->loop))
        gaps->pulse_cpu_ns = bp_platform_process_cpu_ns();
}

bool bp_gaps_next_piece(const bp_provider *provider, bp_stretch *rest, bp_stretch *piece)
{
    const bp_gaps *gaps = &provider->gaps;
    *piece = *rest;
    for (size_t index = 0; index < gaps->stop_count; index++) {
        const bp_stretch *stop = &gaps->stops[index];
        if (stop->start_ns <= piece->start_ns)
            piece->start_ns = bp_later(piece->start_ns, stop->end_ns);
        else
            piece->end_ns = bp_earlier(piece->end_ns, stop->start_ns);
    }
    rest->start_ns = piece->end_ns;
    return piece->start_ns < piece->end_ns;
}

/* ---- The start ---- */

void bp_gaps_miss_start(bp_provider *provider)
{
    for (const bp_session *session = NULL; (session = bp_next_session(provider, session));)
        if (session->outlet.stream)
            return;
    provider->gaps.has_missed_start = true;
    provider->gaps.started_at_ns = bp_now_ns(provider);
}

uint64_t bp_gaps_begin(bp_session *session)
{
    bp_gaps *gaps = &session->provider->gaps;
    if (gaps->missed_children)
        session->samples.losses.told_children =
            __atomic_load_n(gaps->missed_children, __ATOMIC_RELAXED);
    if (!gaps->has_missed_start || !session->outlet.stream)
        return 0;
    gaps->has_missed_start = false;
    return bp_later(session->start_ns - gaps->started_at_ns, 1);
}

/* ---- Children ---- */

void bp_gaps_expect_child(bp_provider *provider)
{
    if (!provider->gaps.missed_children)
        provider->gaps.missed_children = bp_shared_count_create();
}

/* A process that is not recorded has no count, and passes on its ancestor's. */
void bp_gaps_become_child(bp_provider *provider)
{
    bp_gaps *gaps = &provider->gaps;
    uint32_t *parents = gaps->missed_children ? gaps->missed_children : gaps->missed_siblings;
    if (gaps->missed_children)
        bp_shared_count_destroy(gaps->missed_siblings);
    *gaps = (bp_gaps){.missed_siblings = parents};
}

void bp_gaps_miss_this_child(const bp_provider *provider)
{
    if (provider->gaps.missed_siblings)
        __atomic_fetch_add(provider->gaps.missed_siblings, 1, __ATOMIC_RELAXED);
}

void bp_gaps_fini(bp_provider *provider)
{
    bp_shared_count_destroy(provider->gaps.missed_children);
    bp_shared_count_destroy(provider->gaps.missed_siblings);
}

/* ---- Telling ---- */

void bp_gaps_report(bp_session *session)
{
    const uint32_t *missed = session->provider->gaps.missed_children;
    bp_losses *untold = &session->samples.losses;
    Bp__Losses losses = BP__LOSSES__INIT;
    losses.torn_samples = untold->torn_samples;
    losses.frame_marks = untold->frame_marks;
    losses.amounts = untold->amounts;
    losses.stopped_ns = untold->stopped_ns;
    if (missed && session->request.children)
        losses.missed_children = __atomic_load_n(missed, __ATOMIC_RELAXED) - untold->told_children;
    *untold = (bp_losses){.told_children = untold->told_children + losses.missed_children};
    if (!session->request.records || protobuf_c_message_get_packed_size(&losses.base) == 0)
        return;
    Bp__Record record = BP__RECORD__INIT;
    record.losses = &losses;
    bp_catalog_add_record(session, &record);
}
