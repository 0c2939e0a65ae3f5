#include "server/live/feed.h"

#include <errno.h>

/* Two bytes of a record can ask for a whole structure. */
#define MAX_UNPACKED_BYTES (256U << 20)
#define BYTES_PER_ALLOCATION 16

void live_types_fini(live_types *table)
{
    for (size_t index = 0; index < table->types.count; index++) {
        bp_free(NULL, (void *)table->types.items[index]->definition);
        bp_free(NULL, table->types.items[index]);
    }
    bp_array_fini(&table->types);
    bp_intern_fini(&table->definitions);
}

/* Leaves 0, or one more than the type's place in the table. Records are handed on whole. */
static int on_type(void *user, const bp_reader_type *type, bp_decoded_kind kind, uint32_t *note)
{
    live_types *table = ((live_feed *)user)->types;
    if (!table || kind == BP_DECODED_RECORD_PIECE)
        return 0;
    bp_cursor definition = type->definition;
    bp_cursor_u32(&definition); /* its id */
    *note = 1 + bp_intern_add(&table->definitions, definition.next, definition.left, NULL);
    if (*note > table->types.count) {
        bp_writer_type copy = {.definition = bp_copy(NULL, definition.next, definition.left),
                               .definition_size = definition.left};
        *bp_array_push(&table->types) = bp_copy(NULL, &copy, sizeof copy);
    }
    return 0;
}

static int on_header(void *user, const bp_reader_header *header)
{
    live_feed *feed = user;
    if (feed->types && header->version != 4)
        return bp_event_stream_refuse(
            feed->stream, -ENOTSUP,
            "only NetTrace 4 and 5 can be cut or joined; record this process to one file");
    feed->on_header(feed->user);
    return 0;
}

/* Frees `before`, which may be NULL. */
static void *replace_message(void *before, const ProtobufCMessage *message)
{
    if (before)
        protobuf_c_message_free_unpacked(before, NULL);
    if (!message)
        return NULL;
    uint8_t *packed = bp_allocate(NULL, protobuf_c_message_get_packed_size(message) + 1);
    size_t size = protobuf_c_message_pack(message, packed);
    void *copy = protobuf_c_message_unpack(message->descriptor, NULL, size, packed);
    bp_free(NULL, packed);
    return copy;
}

static void sum_up_record(live_summary *summary, const Bp__Record *record, uint64_t time_ns)
{
    if (record->session)
        summary->session = replace_message(summary->session, &record->session->base);
    if (record->end)
        summary->end = replace_message(summary->end, &record->end->base);
    losses_add_record(&summary->losses, record);
    summary->frame_marks += record->n_frames;
    if (record->snapshot)
        summary->counted_ns = time_ns;
    for (size_t index = 0; index < record->n_functions; index++)
        summary->counts_a_function |= record->functions[index]->counts != BP__COUNTS__COUNTS_NONE;
}

static int take_event(void *user, const bp_event *event)
{
    live_feed *feed = user;
    const bp_reader_stack *stack = event->raw->stack;
    feed->summary.events++;
    if (event->kind == BP_DECODED_SAMPLE)
        feed->summary.samples += !feed->summary.session || (stack && stack->depth > 0);
    else if (event->kind == BP_DECODED_RECORD)
        sum_up_record(&feed->summary, event->record, event->time_ns);
    if (event->note == 0)
        return 0;
    const bp_writer_type *type = feed->types->types.items[event->note - 1];
    feed->on_event(feed->user, event, type);
    if (feed->keeps_descriptions)
        live_descriptions_add(&feed->descriptions, event, type);
    if (feed->descriptions.items.size > LIVE_MAX_DESCRIPTION_BYTES)
        return bp_event_stream_refuse(feed->stream, -E2BIG,
                                      "the names that each rotated file repeats pass 256 MiB");
    return 0;
}

static int on_event(void *user, const bp_event *event)
{
    live_feed *feed = user;
    feed->record_bytes = 0;
    return feed->cpu_clock ? live_cpu_clock_convert(feed->cpu_clock, event, take_event, feed)
                           : take_event(feed, event);
}

static void *reallocate_for_record(void *user, void *memory, size_t size)
{
    live_feed *feed = user;
    if (size == 0) {
        bp_free(NULL, memory);
        return NULL;
    }
    feed->record_bytes += size + BYTES_PER_ALLOCATION;
    if (feed->record_bytes <= MAX_UNPACKED_BYTES)
        return bp_reallocate(NULL, memory, 1, size);
    bp_event_stream_refuse(feed->stream, -E2BIG, "a record unpacks to more than 256 MiB");
    return NULL;
}

int live_feed_put(live_feed *feed, const void *bytes, size_t size, bp_error *error)
{
    if (!feed->stream) {
        feed->record_allocator = (bp_allocator){reallocate_for_record, feed};
        feed->stream = bp_event_stream_create(&(bp_event_handlers){
            on_header, on_type, on_event, .user = feed, .record_allocator = &feed->record_allocator,
            .skims_functions = !feed->keeps_descriptions});
    }
    int status = bp_event_stream_feed(feed->stream, bytes, size, error);
    bp_reader_progress progress = bp_event_stream_progress(feed->stream);
    feed->summary.started = progress.started;
    feed->summary.ended = progress.ended;
    feed->summary.bytes = progress.bytes;
    feed->summary.lost_events = progress.lost_events;
    return status;
}

void live_feed_fini(live_feed *feed)
{
    bp_event_stream_destroy(feed->stream);
    live_descriptions_fini(&feed->descriptions);
    replace_message(feed->summary.session, NULL);
    replace_message(feed->summary.end, NULL);
}
