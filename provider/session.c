#include "provider/session.h"

#include <errno.h>

#include "provider/blocked.h"
#include "provider/catalog.h"
#include "provider/demand.h"
#include "provider/extension.h"
#include "provider/gaps.h"
#include "provider/gauges.h"
#include "provider/heap_snapshot.h"
#include "provider/snapshot.h"
#include "provider/timeline.h"

#define FLUSH_PERIOD_NS (100 * BP_MILLISECOND)

/* Snapshots come often at first, so that a short look or an early kill still shows counts. */
#define YOUTH_NS (10 * BP_SECOND)
#define YOUNG_SNAPSHOT_PERIOD_NS (200 * BP_MILLISECOND)
#define SNAPSHOT_PERIOD_NS BP_SECOND

/* ---- Starting ---- */

/* A session may begin before the first VM does. */
static bool may_report_allocations(const bp_provider *provider)
{
    for (const bp_vm *vm = NULL; (vm = bp_next_vm(provider, vm));)
        if (vm->memory.walk_stack)
            return true;
    return !bp_next_vm(provider, NULL);
}

static void write_opening(bp_session *session)
{
    const bp_provider_options *host = &session->provider->options;
    const bp_request *request = &session->request;
    Bp__Session facts = BP__SESSION__INIT;
    facts.format_version = BP_WRITER_FORMAT_VERSION;
    facts.runtime_name = (char *)host->runtime_name;
    facts.runtime_version = (char *)host->runtime_version;
    facts.counts = (Bp__Counts)request->counts;
    facts.covered = request->covered;
    facts.beside_dotnet = host->beside_dotnet;
    facts.missed_start_ns = bp_gaps_begin(session);
    facts.interval_ns = request->interval_ns;
    facts.clock = request->cpu_clock ? BP__CLOCK__CLOCK_CPU : BP__CLOCK__CLOCK_WALL;
    facts.n_filters = request->filters.count;
    facts.filters = request->filters.items;
    if (request->was_lowered)
        facts.notice = host->counts_hint ? (char *)host->counts_hint
                                         : "this interpreter cannot count all that was asked for";
    Bp__Measure measures[] = {BP__MEASURE__MEASURE_ALLOC_BYTES, BP__MEASURE__MEASURE_ALLOC_OBJECTS,
                              BP__MEASURE__MEASURE_LIVE_BYTES, BP__MEASURE__MEASURE_LIVE_OBJECTS};
    facts.measures = measures;
    if (request->allocations && may_report_allocations(session->provider))
        facts.n_measures = BP_COUNT_OF(measures);
    else if (request->allocations && !request->was_lowered)
        facts.notice = "this interpreter does not report its allocations";
    if (bp_demand_counts_late(session))
        facts.notice = "a native call held the interpreter at the start, so counting began only a "
                       "moment after it returned, if it did";
    Bp__Record record = BP__RECORD__INIT;
    record.session = &facts;
    bp_write_record(&session->writer, session->start_ns, &record);
}

static void begin(bp_session *session, uint64_t now_ns)
{
    bp_provider *provider = session->provider;
    const bp_process_facts *facts = &provider->facts;
    session->state = BP_SESSION_RUNNING;
    session->start_ns = bp_now_ns(provider);
    session->began_at_ns = session->flush_at_ns = session->scan.due_ns = now_ns;
    session->gauges.due_ns = now_ns + session->request.gauge_period_ns;
    bp_writer_init(&session->writer, provider->allocator,
                   &(bp_writer_header){.start_unix_ms = bp_platform_unix_ms(),
                                       .start_ticks = session->start_ns,
                                       .ticks_per_second = BP_SECOND,
                                       .pid = facts->pid,
                                       .processor_count = facts->processor_count,
                                       .sampling_interval_ns = (uint32_t)bp_earlier(
                                           session->request.interval_ns, INT32_MAX)});
    bp_write_process_info(&session->writer, session->start_ns,
                          bp_buffer_text(&provider->command_line), facts->system,
                          facts->architecture);
    if (session->request.records)
        write_opening(session);
    if (session->request.gauge_session)
        bp_gauges_announce(session);
    if (!session->request.takes_heap_at_end)
        bp_heap_snapshot_open(session);
}

static bool take_baseline(bp_session *session)
{
    bool is_first_slice = !session->scan.has_baseline && session->scan.next_page == 0;
    if (is_first_slice && session->request.counts != BP_COUNTS_NONE &&
        !bp_blocked_raise_counters(session))
        return false;
    return session->scan.has_baseline || bp_snapshot_take_baseline(session);
}

/* With the baseline taken while probes are still off, the session misses nothing that they count.
 * Counters that a host derives are known only once it has switched. */
static uint64_t start(bp_session *session, uint64_t now_ns)
{
    bp_provider *provider = session->provider;
    if (session->state == BP_SESSION_PREPARING) {
        bool is_postponed = session->scan.next_page == 0 && bp_demand_postpones_baseline(provider);
        if (!is_postponed && !take_baseline(session))
            return now_ns;
        session->state = BP_SESSION_SWITCHING;
        session->start_question = session->question =
            bp_demand_update(provider, BP_WANT_START | BP_WANT_HEAP);
    }
    if (session->state == BP_SESSION_SWITCHING) {
        uint64_t deadline_ns = bp_demand_session_deadline(session);
        if (deadline_ns > now_ns && !session->stop.is_hurried)
            return deadline_ns;
        session->state = BP_SESSION_ALIGNING;
    }
    if (take_baseline(session))
        begin(session, now_ns);
    return now_ns;
}

/* ---- Running ---- */

void bp_session_flush(bp_session *session)
{
    bp_gaps_report(session);
    bp_catalog_flush_records(session);
    if (session->samples.unreported_losses > 0 &&
        (bp_session_has_stopped(session) || bp_session_backlog(session) == 0)) {
        bp_writer_lose(&session->writer, BP_WRITER_OWN_THREAD,
                       (uint32_t)bp_earlier(session->samples.unreported_losses, INT32_MAX));
        session->samples.unreported_losses = 0;
        bp_writer_sequence_point(&session->writer);
    }
    bp_writer_flush(&session->writer);
}

static uint64_t next_scan_at(const bp_session *session)
{
    const bp_registry *registry = &session->provider->registry;
    const bp_request *request = &session->request;
    if (request->counts != BP_COUNTS_NONE && registry->released_bytes > BP_HURRIED_RETAINED_BYTES &&
        session->scan.settled_epoch < registry->epoch)
        return 0;
    return bp_earlier(request->counts != BP_COUNTS_NONE ? session->scan.due_ns : BP_NEVER,
                      request->gauge_session ? session->gauges.due_ns : BP_NEVER);
}

static void end_scan(bp_session *session, uint64_t now_ns)
{
    bool is_young = now_ns - session->began_at_ns < YOUTH_NS;
    session->scan.due_ns = now_ns + (is_young ? YOUNG_SNAPSHOT_PERIOD_NS : SNAPSHOT_PERIOD_NS);
    session->flush_at_ns = now_ns;
    if (session->request.gauge_session && now_ns >= session->gauges.due_ns) {
        bp_gauges_publish(session);
        bp_demand_ask(session->provider, BP_WANT_HEAP);
        uint64_t period_ns = session->request.gauge_period_ns;
        session->gauges.due_ns =
            bp_later(session->gauges.due_ns + period_ns, now_ns + period_ns / 2);
    }
}

/* A reader that catches up wakes the pump, so waiting for one needs no deadline. */
static uint64_t scan(bp_session *session, uint64_t now_ns)
{
    if (bp_session_backlog(session) > BP_QUIET_BACKLOG_BYTES &&
        session->scan.state != BP_SCAN_WRITING)
        return session->outlet.stream ? BP_NEVER : now_ns + BP_MILLISECOND;
    if (session->scan.state == BP_SCAN_IDLE) {
        if (next_scan_at(session) > now_ns)
            return next_scan_at(session);
        session->question = bp_demand_ask(session->provider, BP_WANT_COUNTERS);
        session->scan.state = BP_SCAN_AWAITS_VMS;
    }
    if (session->scan.state == BP_SCAN_AWAITS_VMS) {
        uint64_t deadline_ns = bp_demand_deadline(session->provider, session->question);
        if (deadline_ns > now_ns && bp_demand_has_refreshing_vm(session->provider))
            return deadline_ns;
        bp_snapshot_begin(session);
    }
    if (!bp_snapshot_continue(session))
        return now_ns;
    end_scan(session, now_ns);
    return next_scan_at(session);
}

uint64_t bp_session_settled_epoch(const bp_session *session)
{
    if (session->request.totals && bp_session_can_write(session))
        return session->opened_epoch;
    if (session->request.counts != BP_COUNTS_NONE && bp_session_awaits_counts(session))
        return session->scan.settled_epoch;
    return UINT64_MAX;
}

static void cut_if_it_retains_too_much(bp_session *session)
{
    const bp_registry *registry = &session->provider->registry;
    const bp_function *oldest = bp_list_first(&registry->released);
    if (registry->released_bytes <= BP_MAX_RETAINED_BYTES ||
        oldest->released_epoch <= bp_session_settled_epoch(session))
        return;
    if (session->request.totals)
        session->cut_reason = "the program unloaded more code than can be kept for final counts";
    else if (bp_session_backlog(session) > BP_QUIET_BACKLOG_BYTES)
        session->cut_reason = "the reader fell too far behind while the program unloaded code";
}

static uint64_t run(bp_session *session, uint64_t now_ns)
{
    cut_if_it_retains_too_much(session);
    uint64_t due_ns = bp_earlier(bp_heap_snapshot_step(session, now_ns), scan(session, now_ns));
    if (now_ns >= session->flush_at_ns && session->scan.state != BP_SCAN_WRITING) {
        bp_session_flush(session);
        bool is_quiet = bp_request_only_covers(&session->request);
        session->flush_at_ns = now_ns + (is_quiet ? SNAPSHOT_PERIOD_NS : FLUSH_PERIOD_NS);
    }
    return bp_earlier(due_ns, session->flush_at_ns);
}

/* ---- Ending ---- */

static void begin_stop(bp_session *session)
{
    bp_provider *provider = session->provider;
    bp_heap_snapshot_open(session);
    session->state = BP_SESSION_STOPPING;
    session->stop_ns = bp_now_ns(provider);
    session->stop.asked_vms = !session->stop.is_hurried;
    session->stop.question = session->question =
        bp_demand_update(provider, BP_WANT_STOP | BP_WANT_SAMPLES);
    bp_timeline_cover_outsiders(provider);
}

static void free_counting_state(bp_session *session)
{
    const bp_extension *extension = session->provider->extension;
    if (session->extension_state && extension->free_session_state)
        extension->free_session_state(session);
    session->extension_state = NULL;
    bp_snapshot_fini(session);
    bp_catalog_fini(session);
    bp_map_fini(&session->samples.threads);
    bp_map_fini(&session->observed.live_blocks);
    bp_map_fini(&session->observed.task_names);
}

static void end_stream(bp_session *session)
{
    bool needed_probes = bp_session_needs_probes(session);
    session->state = BP_SESSION_CLOSING;
    bp_session_flush(session);
    if (session->request.records) {
        Bp__End end = BP__END__INIT;
        if (session->cut_reason)
            end.cut_reason = (char *)session->cut_reason;
        else if (session->stop.lacks_last_counts)
            end.cut_reason = "the interpreter was too busy to give its last counts";
        else if (session->scan.lacks_first_counts)
            end.cut_reason = "the interpreter was too busy to set earlier counts apart";
        Bp__Record record = BP__RECORD__INIT;
        record.end = &end;
        bp_write_record(&session->writer, bp_now_ns(session->provider), &record);
    }
    /* Without records, only the lack of an end marker can say that the trace is cut. */
    if ((session->request.records || !session->cut_reason) &&
        bp_writer_finish(&session->writer) < 0)
        bp_session_lack_memory(session);
    free_counting_state(session);
    if (needed_probes)
        bp_demand_update(session->provider, 0);
}

/* The last snapshot does not wait for a slow reader, or it would count what came after the stop. */
static uint64_t settle(bp_session *session, uint64_t now_ns)
{
    if (session->state == BP_SESSION_STOPPING) {
        uint64_t deadline_ns = bp_demand_session_deadline(session);
        if (deadline_ns > now_ns && !session->stop.is_hurried)
            return deadline_ns;
        if (!session->stop.is_hurried && bp_blocked_owe_garbage(session->provider))
            return now_ns;
        /* Other sessions may keep the queue from ever being empty. */
        const bp_queue *queue = &session->provider->queue;
        session->stop.last_span = bp_earlier(session->stop.last_span, queue->added_count);
        if (queue->removed_count < session->stop.last_span)
            return now_ns;
        bp_heap_snapshot_close(session);
        session->stop.lacks_last_counts =
            session->request.counts != BP_COUNTS_NONE && session->stop.asked_vms &&
            bp_demand_lacks_counters(session->provider, session->question);
        session->state = BP_SESSION_SETTLING;
    }
    while (session->state == BP_SESSION_SETTLING) {
        if (!bp_scan_is_under_way(&session->scan)) {
            bp_blocked_note_places(session);
            session->scan.is_last = true;
            bp_snapshot_begin(session);
        }
        if (!bp_snapshot_continue(session))
            return now_ns;
        if (session->scan.is_last)
            session->state = BP_SESSION_COVERING;
    }
    if (session->state == BP_SESSION_COVERING) {
        if (!bp_timeline_close(session))
            return now_ns;
        session->state = BP_SESSION_RUNDOWN;
    }
    if (bp_snapshot_run_down(session))
        end_stream(session);
    return now_ns;
}

void bp_session_stop(bp_session *session, bool ask_vms)
{
    session->stop.is_wanted = true;
    session->stop.is_hurried |= !ask_vms;
}

uint64_t bp_session_step(bp_session *session, uint64_t now_ns)
{
    uint64_t due_ns = BP_NEVER;
    if (!bp_session_has_begun(session))
        due_ns = start(session, now_ns);
    if (session->state == BP_SESSION_RUNNING && session->stop.is_wanted)
        begin_stop(session);
    if (session->state == BP_SESSION_RUNNING)
        due_ns = run(session, now_ns);
    else if (bp_session_has_stopped(session) && bp_session_can_write(session))
        due_ns = settle(session, now_ns);

    if (session->writer.failed)
        bp_session_lack_memory(session);
    if (session->cut_reason && !bp_session_has_begun(session))
        session->outlet.status = -ENOMEM;
    else if (session->cut_reason && bp_session_can_write(session))
        end_stream(session);
    return due_ns;
}

void bp_session_fini(bp_session *session)
{
    bool needed_probes = bp_session_needs_probes(session);
    session->state = BP_SESSION_CLOSING;
    free_counting_state(session);
    bp_writer_fini(&session->writer);
    bp_request_fini(&session->request);
    if (needed_probes || (bp_platform_is_event_driven && session->provider->session_count == 0))
        bp_demand_update(session->provider, 0);
}

void bp_session_init(bp_session *session, bp_provider *provider, const bp_request *request)
{
    const bp_allocator *allocator = provider->allocator;
    *session = (bp_session){.provider = provider,
                            .id = ++provider->last_session_id,
                            .request = *request,
                            .stop_ns = BP_NEVER,
                            .stop.last_span = UINT64_MAX,
                            .opened_epoch = provider->registry.epoch,
                            .scan.settled_epoch = provider->registry.epoch,
                            .told.records.allocator = allocator,
                            .told.shadows.allocator = allocator,
                            .told.modules.allocator = allocator,
                            .observed.live_blocks.allocator = allocator,
                            .observed.task_names.allocator = allocator,
                            .samples.threads.allocator = allocator};
    session->request.totals &= provider->extension && provider->extension->write_totals;
    if (session->request.totals && !session->request.records)
        session->request.counts = provider->options.most_counts;
    session->last_inherited_id = request->inherits ? provider->last_legacy_id : 0;
    bp_snapshot_init(session);
}
