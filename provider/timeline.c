#include "provider/timeline.h"

#include "provider/catalog.h"
#include "provider/gaps.h"
#include "provider/observation_writer.h"

/* Waiting threads get fewer and longer samples, so as to take no more room than this many. */
enum { MOST_WAITING_THREADS = 64 };

enum { WORK_PER_SAMPLE = 120, SLOTS_AT_ONCE = 256, CROWDED_BYTES = 256 << 10 };

/* A session's entry for a thread: the slot after its last sample, above BP_THREAD_DESCRIBED and
 * this flag. */
enum { THREAD_OPEN = 2, THREAD_FLAG_BITS = 2 };

/* At exit nobody asks the VMs. One that has been silent for this long is blocked. */
#define BLOCKED_NS (50 * BP_MILLISECOND)

typedef struct {
    uint64_t first;
    uint64_t end;
} slot_range;

/* The slots whose instants lie in both the stretch and the session. */
static slot_range slots_of(const bp_session *session, bp_stretch stretch)
{
    uint64_t interval_ns = session->request.interval_ns;
    uint64_t start_ns = bp_later(stretch.start_ns, session->start_ns);
    uint64_t end_ns = bp_earlier(stretch.end_ns, session->stop_ns);
    if (interval_ns == 0 || start_ns >= end_ns)
        return (slot_range){0};
    return (slot_range){bp_first_slot_after(start_ns, interval_ns),
                        bp_first_slot_after(end_ns, interval_ns)};
}

static bool takes_mark(const bp_session *session, const bp_span *span)
{
    return session->request.records && span->start_ns >= session->start_ns &&
           span->end_ns <= session->stop_ns;
}

/* The part of a span that the session's clock sees. */
static bp_stretch stretch_of(const bp_session *session, const bp_span *span)
{
    if (!session->request.cpu_clock)
        return (bp_stretch){span->start_ns, span->end_ns};
    uint64_t start_ns = span->kind == BP_SPAN_RUNNING ? span->on_cpu_ns : span->end_ns;
    return (bp_stretch){bp_later(start_ns, span->start_ns), span->end_ns};
}

/* Gives how many events that was. */
static uint64_t lose(bp_session *session, const bp_span *span)
{
    uint64_t count = 0;
    if (span->kind == BP_SPAN_MARK) {
        count = takes_mark(session, span);
        session->samples.losses.frame_marks += count;
    } else {
        bp_stretch piece;
        for (bp_stretch rest = stretch_of(session, span);
             bp_gaps_next_piece(session->provider, &rest, &piece);) {
            slot_range slots = slots_of(session, piece);
            count += slots.end - slots.first;
        }
        session->samples.lost += count;
    }
    session->samples.unreported_losses += count;
    return count;
}

/* ---- From VMs ---- */

void bp_timeline_lose(bp_provider *provider, const bp_span *span, bool is_torn)
{
    for (bp_session *session = NULL; (session = bp_next_session(provider, session));) {
        uint64_t count = bp_session_takes_samples(session) ? lose(session, span) : 0;
        session->samples.losses.torn_samples += is_torn ? count : 0;
    }
}

bool bp_timeline_enqueue(bp_provider *provider, const bp_span *span, const void *data,
                         size_t most_bytes)
{
    size_t size_before = provider->queue.bytes.size;
    if (!bp_queue_add(&provider->queue, span, data, most_bytes))
        return false;
    if (size_before < CROWDED_BYTES && provider->queue.bytes.size >= CROWDED_BYTES)
        bp_wake_pump(provider);
    return true;
}

/* A flood of frame marks leaves room for the samples. */
static size_t room_for(const bp_span *span, size_t room)
{
    return span->kind == BP_SPAN_MARK ? room / 4 * 3 : room;
}

void bp_timeline_add(bp_provider *provider, const bp_span *span, const void *data)
{
    if (provider->session_count > 0 &&
        !bp_timeline_enqueue(provider, span, data, room_for(span, BP_MAX_QUEUE_BYTES)))
        bp_timeline_lose(provider, span, false);
}

static bp_span span_of_stand_in(const bp_track *track, uint64_t end_ns)
{
    return (bp_span){track, track->covered_ns, end_ns, .kind = BP_SPAN_WAITING,
                     .data_size = sizeof(bp_stack_frame)};
}

bp_span bp_timeline_blocked_span(const bp_track *track, uint64_t end_ns)
{
    const bp_stack *stack = &track->blocked.stack;
    bp_span span = span_of_stand_in(track, end_ns);
    span.kind = track->blocked.is_running ? BP_SPAN_RUNNING : BP_SPAN_WAITING;
    span.coroutine = stack->coroutine;
    span.execution = (uint16_t)stack->execution;
    span.data_size *= (uint32_t)stack->frames.count;
    return span;
}

void bp_timeline_cover(bp_provider *provider, bp_track *track, bp_stand_in stand_in,
                       uint64_t now_ns)
{
    if (now_ns <= track->covered_ns)
        return;
    bp_span span = span_of_stand_in(track, now_ns);
    bp_timeline_add(provider, &span, &(bp_stack_frame){provider->stand_ins[stand_in], 0});
    track->covered_ns = now_ns;
}

void bp_timeline_cover_outsiders(bp_provider *provider)
{
    uint64_t now_ns = bp_now_ns(provider);
    for (const bp_vm *vm = NULL; (vm = bp_next_vm(provider, vm));)
        for (bp_track *track = NULL; (track = bp_next_track(vm, track));)
            if (__atomic_load_n(&track->is_outside, __ATOMIC_RELAXED))
                bp_timeline_cover(provider, track, BP_STAND_IN_HOST, now_ns);
}

/* ---- To one session ---- */

/* Tools ignore a sample that is not later than the trace's start. */
static uint64_t start_of_slot(const bp_session *session, uint64_t slot)
{
    uint64_t start_ns = bp_earlier(slot * session->request.interval_ns, session->stop_ns);
    return bp_later(start_ns, session->start_ns + 1);
}

/* A sample weighs the time until the next, so an empty one must follow the last. */
static void end_last_sample(bp_session *session, uint64_t thread_id, uint64_t *entry)
{
    if (!(*entry & THREAD_OPEN))
        return;
    *entry &= ~(uint64_t)THREAD_OPEN;
    uint64_t end_ns = start_of_slot(session, *entry >> THREAD_FLAG_BITS);
    bp_write_sample(&session->writer, &(bp_writer_sample){thread_id, end_ns, .waiting = true});
}

/* The samples' time once more, as an amount of the measure that says how they ran. */
static void write_execution(bp_session *session, const bp_span *span, const bp_writer_sample *last,
                            uint64_t count)
{
    if (span->execution == BP_EXECUTION_UNKNOWN || !session->request.records)
        return;
    bp_writer_amount amount = {.measure = span->execution == BP_EXECUTION_COMPILED
                                              ? BP__MEASURE__MEASURE_COMPILED
                                              : BP__MEASURE__MEASURE_INTERPRETED,
                               .value = count * session->request.interval_ns,
                               .samples = count,
                               .thread = last->thread,
                               .task = last->coroutine,
                               .ticks = last->ticks,
                               .stack = last->stack};
    bp_write_amount(&session->writer, &amount);
}

static void write_slots(bp_session *session, const bp_span *span, slot_range slots,
                        const bp_stack_frame *frames)
{
    uint64_t *entry =
        slots.first < slots.end ? bp_catalog_introduce_thread(session, span->track) : NULL;
    if (!entry || slots.end <= *entry >> THREAD_FLAG_BITS)
        return;
    bp_writer_sample sample = {.thread = span->track->options.thread_id,
                               .waiting = span->kind == BP_SPAN_WAITING,
                               .coroutine = span->coroutine};
    if (slots.first > *entry >> THREAD_FLAG_BITS)
        end_last_sample(session, sample.thread, entry);
    sample.stack = bp_catalog_write_stack(session, frames, span->data_size / sizeof *frames);
    if (session->cut_reason)
        return;
    uint64_t stride =
        1 + (sample.waiting ? session->samples.threads.count / MOST_WAITING_THREADS : 0);
    uint64_t first = bp_later(slots.first, *entry >> THREAD_FLAG_BITS);
    for (uint64_t slot = first; slot < slots.end; slot += stride) {
        sample.ticks = start_of_slot(session, slot);
        bp_write_sample(&session->writer, &sample);
        session->provider->work_left -= WORK_PER_SAMPLE;
    }
    write_execution(session, span, &sample, slots.end - first);
    *entry = slots.end << THREAD_FLAG_BITS | THREAD_OPEN | (*entry & BP_THREAD_DESCRIBED);
}

static void write_samples(bp_session *session, const bp_span *span, const bp_stack_frame *frames)
{
    bp_stretch piece;
    for (bp_stretch rest = stretch_of(session, span);
         bp_gaps_next_piece(session->provider, &rest, &piece);)
        write_slots(session, span, slots_of(session, piece), frames);
}

static void write_mark(bp_session *session, const bp_span *span, const char *name)
{
    if (!takes_mark(session, span) || !bp_catalog_introduce_thread(session, span->track))
        return;
    Bp__Frame frame = BP__FRAME__INIT;
    frame.thread = span->track->options.thread_id;
    frame.name = (char *)name;
    frame.task = span->coroutine;
    frame.start = span->start_ns;
    frame.duration = span->end_ns - span->start_ns;
    Bp__Record record = BP__RECORD__INIT;
    record.n_frames = 1;
    record.frames = (Bp__Frame *[]){&frame};
    bp_catalog_add_record(session, &record);
    session->provider->work_left -= 4 * WORK_PER_SAMPLE;
}

static void write_span(bp_session *session, const bp_span *span, const void *data)
{
    session->provider->work_left -= WORK_PER_SAMPLE;
    if (span->kind == BP_SPAN_OBSERVATION)
        bp_observation_write(session, span, data);
    else if (bp_session_backlog(session) >
             room_for(span, BP_MAX_BACKLOG_BYTES) + session->scan.burst_bytes)
        lose(session, span);
    else if (span->kind == BP_SPAN_MARK)
        write_mark(session, span, data);
    else
        write_samples(session, span, data);
}

/* Where the part of a long span ends that is worth doing in one go. */
static uint64_t end_of_part(const bp_provider *provider, const bp_span *span)
{
    uint64_t end_ns = span->end_ns;
    for (const bp_session *session = NULL;
         span->kind < BP_SPAN_MARK && (session = bp_next_session(provider, session));) {
        uint64_t start_ns = bp_later(span->start_ns, session->start_ns);
        if (bp_session_takes_samples(session) && session->request.interval_ns &&
            start_ns < session->stop_ns)
            end_ns = bp_earlier(end_ns, start_ns + SLOTS_AT_ONCE * session->request.interval_ns);
    }
    return end_ns;
}

bool bp_timeline_drain(bp_provider *provider)
{
    for (bp_span *span; (span = bp_queue_first(&provider->queue));) {
        if (provider->work_left <= 0)
            return false;
        bp_span part = *span;
        part.end_ns = end_of_part(provider, span);
        for (bp_session *session = NULL; (session = bp_next_session(provider, session));)
            if (bp_session_takes_samples(session))
                write_span(session, &part, bp_span_data(span));
        span->start_ns = part.end_ns;
        if (span->start_ns == span->end_ns)
            bp_queue_remove_first(&provider->queue);
    }
    return true;
}

/* ---- Endings ---- */

static void forget_thread(bp_session *session, uint64_t thread_id)
{
    Bp__Record record = BP__RECORD__INIT;
    record.n_gone_threads = 1;
    record.gone_threads = &thread_id;
    if (session->request.records) {
        bp_catalog_add_record(session, &record);
        bp_catalog_flush_records(session);
    }
    bp_map_remove(&session->samples.threads, thread_id);
    bp_writer_forget_thread(&session->writer, thread_id);
}

void bp_timeline_free_ended_tracks(bp_provider *provider)
{
    for (bp_track *track; (track = bp_list_take(&provider->ended_tracks));) {
        uint64_t thread_id = track->options.thread_id;
        for (bp_session *session = NULL; (session = bp_next_session(provider, session));) {
            uint64_t *entry = bp_map_find(&session->samples.threads, thread_id);
            if (!entry || !bp_session_takes_samples(session))
                continue;
            end_last_sample(session, thread_id, entry);
            forget_thread(session, thread_id);
        }
        bp_free(provider->allocator, (void *)track->options.name);
        bp_array_fini(&track->stack.frames);
        bp_array_fini(&track->calls);
        bp_free(provider->allocator, track);
    }
}

static bool is_blocked(const bp_session *session, const bp_track *track)
{
    if (session->stop.asked_vms)
        return track->vm->answered < session->question;
    return track->covered_ns + BLOCKED_NS + 2 * session->request.interval_ns < session->stop_ns;
}

/* Other sessions may yet learn which call it was, so this is for the one session alone. Gives where
 * the next part starts, which is BP_NEVER if no thread is blocked. */
static uint64_t cover_blocked_threads(bp_session *session, uint64_t start_ns)
{
    const bp_stack_frame native = {session->provider->stand_ins[BP_STAND_IN_NATIVE], 0};
    uint64_t end_ns = start_ns + SLOTS_AT_ONCE * session->request.interval_ns;
    uint64_t next_ns = BP_NEVER;
    for (const bp_vm *vm = NULL; (vm = bp_next_vm(session->provider, vm));) {
        for (const bp_track *track = NULL; (track = bp_next_track(vm, track));) {
            if (!is_blocked(session, track))
                continue;
            const bp_stack *seen = track->blocked.is_held ? &track->blocked.stack : NULL;
            bp_span part =
                seen ? bp_timeline_blocked_span(track, end_ns) : span_of_stand_in(track, end_ns);
            part.start_ns = bp_later(part.start_ns, start_ns);
            write_span(session, &part, seen ? seen->frames.items : &native);
            next_ns = bp_earlier(next_ns, bp_later(track->covered_ns, end_ns));
        }
    }
    return next_ns;
}

bool bp_timeline_close(bp_session *session)
{
    if (session->request.interval_ns == 0)
        return true;
    session->samples.covered_ns = bp_later(session->samples.covered_ns, session->start_ns);
    while (session->samples.covered_ns < session->stop_ns) {
        if (session->provider->work_left <= 0)
            return false;
        session->samples.covered_ns = cover_blocked_threads(session, session->samples.covered_ns);
    }
    size_t position = 0;
    for (bp_map_entry *entry; (entry = bp_map_next(&session->samples.threads, &position));)
        end_last_sample(session, entry->key, &entry->value);
    return true;
}
