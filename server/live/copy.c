#include "server/live/copy.h"

#include <inttypes.h>
#include <stdio.h>
#include <uv.h>

#include "server/live/joint.h"
#include "server/support/units.h"

/* Processes in different namespaces may have one pid. No real one is as large as this. */
#define PID_STEP (UINT64_C(1) << 22)
#define SAME_CLOCK_NS (60 * NS_PER_SECOND)

/* One feed's part in the trace. */
typedef struct {
    live_feed *feed;
    uint64_t pid;
    bool is_dotnet;
    uint64_t rebased_ns; /* its start, unless it keeps its own ticks: then 0 */
    bp_map rows;         /* by thread, in a joint trace */
    bp_map open_samples; /* by thread: the ticks of a sample that nothing has followed yet */
    bp_map sampled;      /* the threads that have a sample in this trace */
    uint64_t lost_events;
    uint64_t counted_from_ticks; /* what its latest snapshot covers */
    uint64_t counted_ticks;
} strand;

struct live_copy {
    bool is_joint;
    bool is_cut; /* only if it is not joint: the others' traces go on */
    bp_writer_header header;
    bp_writer writer;
    live_joint *joint;
    bp_buffer joint_output;
    BP_ARRAY(strand) strands;
    bp_map ended_pids;
    BP_ARRAY(uint64_t) addresses;
};

/* ---- Threads ---- */

static uint64_t thread_in_trace(live_copy *copy, strand *own, uint64_t thread)
{
    if (!copy->joint)
        return thread;
    uint64_t *row = bp_map_insert(&own->rows, thread);
    if (*row == 0)
        *row = live_joint_add_thread(copy->joint, own->pid, thread);
    return *row;
}

/* Makes what the writer says next the feed's. */
static strand *turn_to(live_copy *copy, const live_feed *feed)
{
    strand *own = copy->strands.items;
    while (own->feed != feed)
        own++;
    copy->writer.own_thread = thread_in_trace(copy, own, BP_WRITER_OWN_THREAD);
    return own;
}

/* Empty the writer into the output first. */
static void remove_row(live_copy *copy, const uint64_t *row)
{
    if (!row)
        return;
    bp_writer_forget_thread(&copy->writer, *row);
    live_joint_remove_thread(copy->joint, *row);
}

static void forget_threads(live_copy *copy, strand *own, const uint64_t *threads, size_t count)
{
    if (copy->joint && count > 0)
        live_copy_output(copy);
    for (size_t index = 0; index < count; index++) {
        remove_row(copy, bp_map_find(&own->rows, threads[index]));
        bp_map_remove(&own->rows, threads[index]);
        bp_map_remove(&own->sampled, threads[index]);
    }
}

/* ---- Events ---- */

static uint64_t ticks_in_trace(const strand *own, uint64_t ticks)
{
    return own->rebased_ns ? own->rebased_ns + bp_event_stream_time_ns(own->feed->stream, ticks)
                           : ticks;
}

/* A snapshot goes on from the one before, so it must say when that was if it is in an earlier
 * trace. Gives those ticks, or 0. Records of one moment are parts of one snapshot. */
static uint64_t follow_snapshot(const live_copy *copy, strand *own, uint64_t ticks)
{
    if (ticks != own->counted_ticks)
        own->counted_from_ticks = own->counted_ticks;
    own->counted_ticks = ticks;
    return own->counted_from_ticks < copy->header.start_ticks ? own->counted_from_ticks : 0;
}

static void put_record(live_copy *copy, strand *own, const bp_event *event, uint64_t ticks)
{
    const Bp__Record *record = event->record;
    bp_buffer packed = {0};
    Bp__Record rest = *record;
    Bp__Snapshot snapshot;
    if (record->snapshot && bp_snapshot_has_counts(record->snapshot)) {
        snapshot = *record->snapshot;
        snapshot.start = follow_snapshot(copy, own, ticks);
        rest.snapshot = &snapshot;
    }
    rest.n_frames = own->rebased_ns ? 0 : record->n_frames;
    if (event->packed.left > 0 && !record->snapshot && rest.n_frames == record->n_frames)
        bp_buffer_put(&packed, event->packed.next, event->packed.left);
    else
        bp_record_pack(&packed, &rest);
    for (size_t index = rest.n_frames; index < record->n_frames; index++) {
        Bp__Frame frame = *record->frames[index];
        frame.start = ticks_in_trace(own, frame.start);
        frame.duration = bp_event_stream_length_ns(own->feed->stream, frame.duration);
        Bp__Record part = BP__RECORD__INIT;
        part.n_frames = 1;
        part.frames = (Bp__Frame *[]){&frame};
        bp_record_pack(&packed, &part);
    }
    bp_write_packed_record(&copy->writer, ticks, &packed);
    bp_buffer_fini(&packed);
    forget_threads(copy, own, record->gone_threads, record->n_gone_threads);
}

static uint32_t put_stack(live_copy *copy, const bp_reader_stack *stack)
{
    if (!stack || !bp_array_reserve(&copy->addresses, stack->depth))
        return 0;
    for (size_t index = 0; index < stack->depth; index++)
        copy->addresses.items[index] = bp_reader_stack_address(stack, index);
    return bp_writer_stack(&copy->writer, copy->addresses.items, stack->depth);
}

void live_copy_put(live_copy *copy, const live_feed *feed, const bp_event *event,
                   const bp_writer_type *type)
{
    const bp_reader_event *raw = event->raw;
    strand *own = turn_to(copy, feed);
    uint64_t ticks = ticks_in_trace(own, raw->ticks);
    if (event->kind == BP_DECODED_RECORD) {
        put_record(copy, own, event, ticks);
        return;
    }
    if (!copy->joint)
        memcpy(copy->writer.activity_ids, raw->activity_ids, sizeof raw->activity_ids);
    uint32_t stack = put_stack(copy, raw->stack);
    bp_writer_put(&copy->writer,
                  &(bp_writer_event){type, thread_in_trace(copy, own, raw->thread), ticks, stack,
                                     raw->payload.next, raw->payload.left});
    if (event->kind == BP_DECODED_SAMPLE && stack != 0) {
        *bp_map_insert(&own->open_samples, raw->thread) = ticks;
        bp_map_insert(&own->sampled, raw->thread);
    } else if (event->kind == BP_DECODED_SAMPLE) {
        bp_map_remove(&own->open_samples, raw->thread);
    }
}

/* A gap in sequence numbers counts only after an event, and a step over 2^31 not at all. */
static void put_losses(live_copy *copy, strand *own)
{
    static const bp_writer_type mark = {"Blockpipe-Collector", 1, .name = "Losses"};
    uint64_t lost = own->feed->summary.lost_events - own->lost_events;
    if (lost == 0)
        return;
    bp_writer *writer = &copy->writer;
    lost = lost < INT32_MAX ? lost : INT32_MAX;
    own->lost_events += lost;
    turn_to(copy, own->feed);
    bp_writer_put(writer,
                  &(bp_writer_event){&mark, writer->own_thread, .ticks = writer->latest_ticks});
    bp_writer_lose(writer, writer->own_thread, (uint32_t)lost);
    bp_writer_sequence_point(writer);
}

bp_buffer *live_copy_output(live_copy *copy)
{
    for (size_t index = 0; index < copy->strands.count; index++)
        put_losses(copy, &copy->strands.items[index]);
    bp_writer_flush(&copy->writer);
    if (!copy->joint)
        return &copy->writer.output;
    live_joint_put(copy->joint, &copy->writer.output);
    bp_buffer_clear(&copy->writer.output);
    return &copy->joint_output;
}

/* ---- Traces ---- */

static void begin(live_copy *copy)
{
    bp_writer_fini(&copy->writer);
    bp_writer_init(&copy->writer, NULL, &copy->header);
    bp_map_fini(&copy->ended_pids);
    if (!copy->is_joint)
        return;
    live_joint_destroy(copy->joint);
    copy->joint = live_joint_create(&copy->joint_output);
    live_joint_put(copy->joint, &copy->writer.output);
    bp_buffer_clear(&copy->writer.output);
}

/* A sample weighs the time until the next. Only a provider's trace can say that it ends. */
static void end_open_samples(live_copy *copy, strand *own)
{
    const Bp__Session *session = own->feed->summary.session;
    if (!session || copy->header.ticks_per_second != NS_PER_SECOND)
        return;
    size_t position = 0;
    for (const bp_map_entry *open; (open = bp_map_next(&own->open_samples, &position));)
        if (bp_map_find(&own->sampled, open->key))
            bp_write_sample(&copy->writer,
                            &(bp_writer_sample){thread_in_trace(copy, own, open->key),
                                                open->value + session->interval_ns,
                                                .waiting = true});
}

void live_copy_end(live_copy *copy)
{
    for (size_t index = 0; index < copy->strands.count; index++) {
        end_open_samples(copy, &copy->strands.items[index]);
        put_losses(copy, &copy->strands.items[index]);
    }
    if (!copy->is_cut)
        bp_writer_finish(&copy->writer);
}

/* Tools ignore a sample that is not later than the start, and a provider's may come late. */
static uint64_t next_start(const live_copy *copy)
{
    uint64_t ticks = copy->writer.latest_ticks;
    for (size_t index = 0; index < copy->strands.count; index++) {
        const strand *own = &copy->strands.items[index];
        size_t position = 0;
        for (const bp_map_entry *open; (open = bp_map_next(&own->open_samples, &position));)
            ticks = open->value < ticks ? open->value : ticks;
    }
    return ticks > copy->header.start_ticks ? ticks : copy->header.start_ticks;
}

/* .NET does not say that a thread has ended, but it samples all that have not. */
static void drop_silent_threads(strand *own)
{
    bp_map alive = {0};
    size_t position = 0;
    for (const bp_map_entry *open; (open = bp_map_next(&own->open_samples, &position));)
        if (!own->is_dotnet || bp_map_find(&own->sampled, open->key))
            *bp_map_insert(&alive, open->key) = open->value;
    bp_map_fini(&own->open_samples);
    own->open_samples = alive;
    bp_map_fini(&own->sampled);
    bp_map_fini(&own->rows);
}

/* The date has only milliseconds, so the start moves by whole ones. */
void live_copy_begin_again(live_copy *copy)
{
    bp_writer_header *header = &copy->header;
    for (size_t index = 0; index < copy->strands.count; index++)
        drop_silent_threads(&copy->strands.items[index]);
    double ticks_per_ms = (double)header->ticks_per_second / 1000;
    double later_ms = (double)(next_start(copy) - header->start_ticks) / ticks_per_ms;
    uint32_t whole_ms = later_ms < UINT32_MAX ? (uint32_t)later_ms : UINT32_MAX;
    header->start_unix_ms += whole_ms;
    header->start_ticks += (uint64_t)(whole_ms * ticks_per_ms);
    begin(copy);
    for (size_t index = 0; index < copy->strands.count; index++) {
        strand *own = turn_to(copy, copy->strands.items[index].feed);
        live_descriptions *list = &own->feed->descriptions;
        uint64_t info_thread = list->info_thread ? list->info_thread : BP_WRITER_OWN_THREAD;
        live_descriptions_write(list, &copy->writer, thread_in_trace(copy, own, info_thread),
                                header->start_ticks + 1);
    }
}

/* ---- Feeds ---- */

static void begin_first(live_copy *copy, const bp_reader_header *source, const strand *own)
{
    uint64_t start = ticks_in_trace(own, source->start_ticks);
    uint64_t early_ms = 0;
    if (copy->is_joint && copy->header.start_ticks < start)
        early_ms = (start - copy->header.start_ticks) / NS_PER_MS + 1;
    copy->header = (bp_writer_header){
        .start_unix_ms = (int64_t)(source->start_unix_ns / NS_PER_MS - early_ms),
        .start_ticks = start - early_ms * NS_PER_MS,
        .ticks_per_second = copy->is_joint ? NS_PER_SECOND : source->ticks_per_second,
        .pid = copy->is_joint ? (uint32_t)own->pid : source->pid,
        .processor_count = source->processor_count,
        .sampling_interval_ns = source->interval_ns};
    begin(copy);
}

static bool has_pid(const live_copy *copy, uint64_t pid)
{
    for (size_t index = 0; index < copy->strands.count; index++)
        if (copy->strands.items[index].pid == pid)
            return true;
    return false;
}

/* After an exec, the ids in a process's events mean other things than before. */
static void put_new_life(bp_writer *writer, uint64_t ticks)
{
    static const bp_writer_type exit = {"Universal.System", 2, .name = "ProcessExit"};
    static const bp_writer_type creation = {"Universal.System", 1, .name = "ProcessCreate"};
    static const uint8_t nameless[5];
    bp_writer_put(writer, &(bp_writer_event){&exit, writer->own_thread, .ticks = ticks});
    bp_writer_put(writer, &(bp_writer_event){&creation, writer->own_thread, ticks, 0, nameless,
                                             sizeof nameless});
}

void live_copy_add(live_copy *copy, live_feed *feed, const live_identity *process)
{
    uint64_t pid = process->pid;
    const bp_reader_header *source = bp_event_stream_header(feed->stream);
    uint64_t now_ns = uv_hrtime();
    bool has_our_clock =
        source->ticks_per_second == NS_PER_SECOND && now_ns - source->start_ticks < SAME_CLOCK_NS;
    while (has_pid(copy, pid))
        pid += PID_STEP;
    strand *own = bp_array_push(&copy->strands);
    *own = (strand){feed, pid, process->is_dotnet,
                    .rebased_ns = copy->is_joint && !has_our_clock ? now_ns : 0};
    own->counted_ticks = ticks_in_trace(own, source->start_ticks);
    if (copy->header.ticks_per_second == 0)
        begin_first(copy, source, own);
    if (bp_map_find(&copy->ended_pids, pid))
        put_new_life(&copy->writer, ticks_in_trace(turn_to(copy, feed), source->start_ticks));
}

static void put_cut(live_copy *copy, const strand *own)
{
    char reason[64];
    snprintf(reason, sizeof reason, "the part of process %" PRIu64 " has no end", own->pid);
    Bp__End end = BP__END__INIT;
    end.cut_reason = reason;
    Bp__Record record = BP__RECORD__INIT;
    record.end = &end;
    bp_write_record(&copy->writer, copy->writer.latest_ticks, &record);
}

static void strand_fini(strand *own)
{
    bp_map_fini(&own->rows);
    bp_map_fini(&own->open_samples);
    bp_map_fini(&own->sampled);
}

void live_copy_remove(live_copy *copy, const live_feed *feed)
{
    strand *own = turn_to(copy, feed);
    if (!feed->summary.ended && copy->is_joint)
        put_cut(copy, own);
    copy->is_cut = !feed->summary.ended && !copy->is_joint;
    live_copy_output(copy);
    size_t position = 0;
    for (const bp_map_entry *row; (row = bp_map_next(&own->rows, &position));)
        remove_row(copy, &row->value);
    bp_map_insert(&copy->ended_pids, own->pid);
    strand_fini(own);
    *own = copy->strands.items[--copy->strands.count];
}

live_copy *live_copy_create(bool is_joint, uint64_t start_ns)
{
    live_copy *copy = bp_allocate(NULL, sizeof *copy);
    copy->is_joint = is_joint;
    copy->header.start_ticks = start_ns;
    return copy;
}

void live_copy_destroy(live_copy *copy)
{
    if (!copy)
        return;
    for (size_t index = 0; index < copy->strands.count; index++)
        strand_fini(&copy->strands.items[index]);
    bp_array_fini(&copy->strands);
    bp_array_fini(&copy->addresses);
    bp_map_fini(&copy->ended_pids);
    live_joint_destroy(copy->joint);
    bp_buffer_fini(&copy->joint_output);
    bp_writer_fini(&copy->writer);
    bp_free(NULL, copy);
}
