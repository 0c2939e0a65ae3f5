/* Hands each event to the part of the store that knows it. */
#include <errno.h>

#include "server/profile/store/parts.h"

#define PAUSE_NAME "garbage collection"

static int refuse_cost(const profile_store *store)
{
    return bp_event_stream_refuse(store->stream, -E2BIG,
                                  store->packed_bytes ? ALLOWANCE_EXCEEDED "; unpack it first"
                                                      : ALLOWANCE_EXCEEDED);
}

/* ---- Records ---- */

static void add_thread(profile_store *store, const Bp__Thread *record)
{
    uint32_t index = process_table_thread(&store->table, store->process, record->id);
    traced_thread *thread = &store->table.threads.items[index];
    bp_free(NULL, thread->name);
    thread->name = record->name[0] ? catalog_text(record->name, strlen(record->name)) : NULL;
    thread->pid = record->pid ? record->pid : thread->pid;
}

static void add_spans(profile_store *store, span_table *spans, Bp__Frame *const *records,
                      size_t count)
{
    for (size_t index = 0; index < count; index++) {
        const Bp__Frame *record = records[index];
        profile_span span = {process_table_thread(&store->table, store->process, record->thread),
                             catalog_text(record->name, strlen(record->name)),
                             bp_event_stream_time_ns(store->stream, record->start),
                             bp_event_stream_length_ns(store->stream, record->duration),
                             record->task,
                             record->stops_process};
        spans_add(spans, span, process_table_task(&store->table, store->process, record->task));
        bp_free(NULL, span.name);
    }
}

static const char *add_snapshot(profile_store *store, const Bp__Snapshot *snapshot, uint64_t now_ns)
{
    if (!bp_snapshot_has_counts(snapshot))
        return NULL;
    traced_process *process = store->process;
    if (now_ns != process->counted_ns) /* otherwise it is the rest of the one before */
        process->counted_from_ns = process->counted_ns;
    process->counted_ns = now_ns;
    uint64_t from_ns = snapshot->start ? bp_event_stream_time_ns(store->stream, snapshot->start)
                                       : process->counted_from_ns;
    trace_snapshot taken = {from_ns < now_ns ? from_ns : now_ns, .until_ns = now_ns,
                            .pid = snapshot->pid ? snapshot->pid : process->pid};
    store->counts.has_merged_pids |= snapshot->pid != 0;
    uint64_t start_ticks = bp_event_stream_header(store->stream)->start_ticks;
    if (snapshot->start && snapshot->start < start_ticks)
        taken.early_ns = bp_event_stream_length_ns(store->stream, start_ticks - snapshot->start);
    return counts_add(&store->counts, process, snapshot, taken);
}

static void add_session(profile_store *store, const Bp__Session *session, uint64_t now_ns)
{
    facts_on_session(&store->facts, store->process, session);
    if (store->process->index > 0) /* it joined later */
        store->process->counted_from_ns = store->process->counted_ns = now_ns;
    for (size_t index = 0; index < session->n_measures; index++)
        if ((unsigned)session->measures[index] < MEASURE_COUNT)
            store->amounts.recorded[session->measures[index]] = true;
}

static void add_readings(profile_store *store, const Bp__Record *record, uint64_t now_ns)
{
    for (size_t index = 0; index < record->n_readings; index++) {
        const Bp__Reading *reading = record->readings[index];
        gauge_owner owner = {reading->pid ? reading->pid : store->process->pid, reading->series};
        gauges_add(&store->gauges, store->process, owner, now_ns,
                   &(bp_reading){reading->name, reading->unit, reading->value, reading->increase});
    }
}

static const char *on_record(profile_store *store, const bp_event *event)
{
    const Bp__Record *record = event->record;
    if (record->session)
        add_session(store, record->session, event->time_ns);
    const char *flaw =
        descriptions_add(&store->descriptions, &store->timeline, store->process, event);
    if (flaw || !allowance_covers(0))
        return flaw;
    for (size_t index = 0; index < record->n_threads; index++)
        add_thread(store, record->threads[index]);
    if (record->snapshot && (flaw = add_snapshot(store, record->snapshot, event->time_ns)))
        return flaw;
    for (size_t index = 0; index < record->n_tasks; index++) {
        const Bp__Task *task = record->tasks[index];
        process_table_name_task(&store->table, store->process, task->id, task->name);
        amounts_name_task(&store->amounts, store->process, task);
    }
    add_spans(store, &store->frames, record->frames, record->n_frames);
    add_spans(store, &store->pauses, record->pauses, record->n_pauses);
    store->facts.has_pauses |= record->n_pauses > 0;
    add_readings(store, record, event->time_ns);
    losses_add_record(&store->facts.losses, record);
    if (record->end)
        facts_on_end(&store->facts, record->end);
    descriptions_on_gone(&store->descriptions, &store->timeline, store->process, event);
    methods_on_gone(&store->names, store->process, record);
    forgetting_follow(&store->forgetting, &store->descriptions, &store->timeline);
    return NULL;
}

/* ---- Other events ---- */

/* A machine-wide trace samples a thread only while it runs, so its events bring their weights. */
static void on_machine_cpu(profile_store *store, const bp_event *event)
{
    uint64_t interval_ns = bp_event_stream_header(store->stream)->interval_ns;
    uint64_t weight = bp_decode_weight(event->raw);
    interval_ns = interval_ns ? interval_ns : NS_PER_MS;
    store->facts.machine_wide = store->facts.sampled = true;
    timeline_hold_sample(
        &store->timeline, store->process, &(bp_event){.time_ns = event->time_ns, .raw = event->raw},
        weight < BP_LONGEST_TIME_NS / interval_ns ? weight * interval_ns : BP_LONGEST_TIME_NS);
}

/* The thread is switched in, having been blocked with this stack. */
static void on_machine_switch(profile_store *store, const bp_event *event)
{
    uint64_t blocked_ns = bp_event_stream_length_ns(store->stream, bp_decode_weight(event->raw));
    if (blocked_ns > event->time_ns)
        blocked_ns = event->time_ns;
    store->facts.machine_wide = store->facts.sampled = true;
    timeline_hold_sample(&store->timeline, store->process,
                         &(bp_event){.time_ns = event->time_ns - blocked_ns,
                                     .raw = event->raw,
                                     .sample.waiting = true},
                         blocked_ns);
}

/* A pause runs from one event to another of the same thread. It stops all threads in .NET, and
 * where a host names none. */
static void on_pause_event(profile_store *store, const bp_event *event)
{
    uint64_t key = event->raw->thread ^ (uint64_t)store->process->index << 32;
    const uint64_t *start_ns = bp_map_find(&store->pause_starts, key);
    bool stops_process = !store->process->is_ours || event->raw->thread == BP_WRITER_OWN_THREAD;
    store->facts.has_pauses = true;
    if (event->kind == BP_DECODED_PAUSE_END && start_ns && *start_ns <= event->time_ns)
        spans_add(
            &store->pauses,
            (profile_span){process_table_thread(&store->table, store->process, event->raw->thread),
                           PAUSE_NAME, *start_ns, event->time_ns - *start_ns,
                           .stops_process = stops_process},
            0);
    if (event->kind == BP_DECODED_PAUSE_BEGIN && bp_decode_is_gc_pause(event->raw->payload))
        *bp_map_insert(&store->pause_starts, key) = event->time_ns;
    else
        bp_map_remove(&store->pause_starts, key);
}

typedef struct {
    profile_store *store;
    uint64_t time_ns;
} reading_moment;

static void on_reading(void *user, const bp_reading *reading)
{
    const reading_moment *moment = user;
    profile_store *store = moment->store;
    gauges_add(&store->gauges, store->process, (gauge_owner){.pid = store->process->pid},
               moment->time_ns, reading);
}

/* Gives NULL, or what is wrong with the event. */
static const char *dispatch(profile_store *store, const bp_event *event)
{
    traced_process *process = store->process;
    switch (event->kind) {
    case BP_DECODED_RECORD:
        return on_record(store, event);
    case BP_DECODED_PGO_COUNTS:
        return instrumentation_on_counts(&store->instrumentation, process, event);
    case BP_DECODED_PGO_METHOD_DETAILS:
        return instrumentation_on_details(&store->instrumentation, process, event->raw->payload);
    case BP_DECODED_PGO_TYPES:
        instrumentation_on_types(&store->instrumentation, process, event->raw->payload);
        break;
    case BP_DECODED_METHOD:
    case BP_DECODED_METHOD_UNLOAD:
        methods_on_method(&store->names, &store->timeline, process, event);
        break;
    case BP_DECODED_IL_MAP:
        il_maps_add(&store->il_maps, process->index, event->il_map);
        break;
    case BP_DECODED_MODULE:
        methods_on_module(&store->names, process, event->module);
        break;
    case BP_DECODED_PROCESS_INFO:
        facts_on_process_info(process, event->raw);
        break;
    case BP_DECODED_HEAP:
        store->facts.has_heap = true;
        break;
    case BP_DECODED_PAUSE_BEGIN:
    case BP_DECODED_PAUSE_END:
        on_pause_event(store, event);
        break;
    case BP_DECODED_READINGS:
        bp_decode_readings(event->raw, on_reading, &(reading_moment){store, event->time_ns});
        break;
    case BP_DECODED_MACHINE_CPU:
        on_machine_cpu(store, event);
        break;
    case BP_DECODED_MACHINE_SWITCH:
        on_machine_switch(store, event);
        break;
    case BP_DECODED_MACHINE_MAPPING:
        methods_on_mapping(&store->names, process, event->range);
        break;
    case BP_DECODED_MACHINE_SYMBOL:
        methods_on_symbol(&store->names, &store->timeline, process, event);
        break;
    case BP_DECODED_MACHINE_PROCESS: /* if it had exited, its pid was used again */
        store->process = process_table_process(&store->table, process->pid, process->exited);
        break;
    case BP_DECODED_MACHINE_EXIT:
        process->exited = true;
        break;
    default:
        amounts_on_event(&store->amounts, process, event);
    }
    return NULL;
}

/* What is lost after a rundown's last event, if that was not its end, is the rest of its names. */
static void follow_rundown(profile_store *store, const bp_event *event)
{
    store->facts.in_rundown =
        event->rundown && event->kind != BP_DECODED_RUNDOWN_END && !store->process->is_ours;
    if (store->facts.in_rundown)
        store->facts.lost_before_rundown = bp_event_stream_progress(store->stream).lost_events;
}

/* Kept out of on_event(), which samples should find small. */
__attribute__((noinline)) static int on_other_event(profile_store *store, const bp_event *event)
{
    follow_rundown(store, event);
    if (event->kind == BP_DECODED_OTHER)
        return 0;
    if (event->raw->pid != store->process->pid)
        store->process = process_table_process(&store->table, event->raw->pid, false);
    store->process->is_heard = true;
    const char *flaw = NULL;
    if (event->kind == BP_DECODED_SAMPLE) {
        store->facts.sampled = true;
        timeline_hold_sample(&store->timeline, store->process, event, WEIGHT_UNTIL_NEXT);
    } else {
        flaw = dispatch(store, event);
    }
    if (flaw)
        return bp_event_stream_refuse(store->stream, -EBADMSG, flaw);
    return allowance_covers(0) ? 0 : refuse_cost(store);
}

static int on_event(void *user, const bp_event *event)
{
    profile_store *store = user;
    if (event->time_ns > store->facts.end_ns && !event->rundown)
        store->facts.end_ns = event->time_ns;
    if (event->kind != BP_DECODED_SAMPLE || event->raw->pid != store->process->pid ||
        !store->facts.sampled || store->allowance.left_bytes <= 0)
        return on_other_event(store, event);
    timeline_hold_sample(&store->timeline, store->process, event, WEIGHT_UNTIL_NEXT);
    return 0;
}

static int on_header(void *user, const bp_reader_header *header)
{
    profile_store *store = user;
    store->process = process_table_process(&store->table, header->pid, false);
    timeline_set_header(&store->timeline, header);
    store->amounts.pointer_size = header->pointer_size;
    return 0;
}

static int on_sequence_point(void *user, uint64_t ticks)
{
    (void)ticks;
    timeline_release(&((profile_store *)user)->timeline);
    return 0;
}

static int on_block(void *user, const bp_reader_block *block)
{
    profile_store *store = user;
    if (!store->packed_bytes)
        allowance_follow(&store->allowance, block->offset + block->whole.left);
    if (block->kind == BP_READER_BLOCK_END)
        timeline_release(&store->timeline);
    return allowance_covers(0) ? 0 : refuse_cost(store);
}

/* Two bytes of protobuf can ask for a whole struct, so unpacking is stopped as it goes. */
static void *reallocate_for_record(void *user, void *memory, size_t size)
{
    if (size > 0 && allowance_covers(size))
        return bp_reallocate(NULL, memory, 1, size);
    if (size > 0)
        refuse_cost(user);
    else
        bp_free(NULL, memory);
    return NULL;
}

/* ---- The interface ---- */

profile_store *profile_store_create(bool keeps_history)
{
    profile_store *store = bp_allocate(NULL, sizeof *store);
    allowance_init(&store->allowance);
    descriptions_init(&store->descriptions);
    store->counts.descriptions = &store->descriptions;
    store->instrumentation.names = &store->names;
    store->timeline.table = &store->table;
    store->timeline.rows = &store->rows;
    store->amounts.timeline = &store->timeline;
    store->rows.keeps_history = store->counts.keeps_history = keeps_history;
    store->frames.keeps_history = store->pauses.keeps_history = keeps_history;
    store->gauges.keeps_history = store->table.numbers_tasks = keeps_history;
    store->record_allocator = (bp_allocator){reallocate_for_record, store};
    store->stream = bp_event_stream_create(
        &(bp_event_handlers){on_header, NULL, on_event, on_sequence_point, on_block, store,
                             .record_allocator = &store->record_allocator});
    return store;
}

void profile_store_destroy(profile_store *store)
{
    if (!store)
        return;
    bp_event_stream_destroy(store->stream);
    bp_map_fini(&store->pause_starts);
    facts_fini(&store->facts);
    process_table_fini(&store->table);
    descriptions_fini(&store->descriptions);
    methods_fini(&store->names);
    il_maps_fini(&store->il_maps);
    dotnet_sources_fini(&store->sources);
    instrumentation_fini(&store->instrumentation);
    counts_fini(&store->counts);
    rows_fini(&store->rows);
    digests_fini(&store->digests);
    timeline_fini(&store->timeline);
    amounts_fini(&store->amounts);
    spans_fini(&store->frames);
    spans_fini(&store->pauses);
    gauges_fini(&store->gauges);
    scope_fini(&store->scope);
    bp_array_fini(&store->row_stacks);
    bp_free(NULL, store);
}

void profile_store_forget_gone(profile_store *store)
{
    store->forgetting.is_on = true;
}

void profile_store_inherit(profile_store *store, profile_store *earlier)
{
    timeline_release(&earlier->timeline);
    amounts_inherit(&store->amounts, &earlier->amounts);
}

int profile_store_feed(profile_store *store, const void *bytes, size_t size, bp_error *error)
{
    bp_error failure;
    allowance_enter(&store->allowance);
    int status = bp_event_stream_feed(store->stream, bytes, size, &failure);
    allowance_leave();
    if (status == 0)
        return 0;
    if (!store->facts.damage)
        store->facts.damage = bp_copy_string(NULL, failure.message);
    return bp_fail(error, status, "%s", failure.message);
}

void profile_store_set_packed_bytes(profile_store *store, uint64_t bytes)
{
    allowance_follow(&store->allowance, store->packed_bytes = bytes);
}

void profile_store_end(profile_store *store, const char *cut_reason)
{
    allowance_enter(&store->allowance);
    timeline_release(&store->timeline);
    allowance_leave();
    if (cut_reason && !store->facts.damage)
        store->facts.damage = bp_copy_string(NULL, cut_reason);
    bp_array_fini(&store->timeline.samples);
    bp_array_fini(&store->timeline.events);
    rows_end(&store->rows);
}

profile_progress profile_store_progress(const profile_store *store)
{
    bp_reader_progress progress = bp_event_stream_progress(store->stream);
    return (profile_progress){.started = progress.started,
                              .ended = progress.ended,
                              .has_surplus =
                                  progress.ended && progress.bytes > progress.whole_bytes,
                              .samples = store->timeline.sample_count};
}
