/* The records of event blocks, and of version 4's metadata blocks, in both of their forms. */
#include "schema/nettrace_reader_state.h"

enum { BLOCK_HEADER_BYTES = 20, BLOCK_IS_COMPRESSED = 1, ACTIVITY_ID_BYTES = 16 };
enum {
    HAS_TYPE = 0x01,
    HAS_CAPTURE = 0x02,
    HAS_THREAD = 0x04,
    HAS_STACK = 0x08,
    HAS_ACTIVITY = 0x10, /* in version 6, a label list */
    HAS_RELATED_ACTIVITY = 0x20,
    IS_SORTED = 0x40,
    HAS_SIZE = 0x80,
    HAS_EVERYTHING = 0xFF
};
#define LONGEST_COMPRESSED_HEADER (1 + 8 * BP_VARINT_MAX_BYTES + 2 * ACTIVITY_ID_BYTES)
#define FULL_RECORD_IS_SORTED 0x80000000U

/* A compressed record gives only the fields that differ from the record before. */
typedef struct {
    bp_cursor rest;
    bool compressed;
    bool labelled;    /* version 6 */
    unsigned changed; /* the fields that were given since they were last looked up */
    uint32_t type_id;
    uint32_t stack_id;
    uint64_t thread;
    uint32_t payload_size;
    uint64_t *last_sequence;
    bp_reader_event event;
} record_walk;

static int begin_walk(bp_reader *reader, bp_cursor body, record_walk *walk)
{
    uint16_t header_size = bp_cursor_u16(&body);
    uint16_t flags = bp_cursor_u16(&body);
    bp_cursor_take(&body, header_size < BLOCK_HEADER_BYTES ? SIZE_MAX : header_size - 4U);
    *walk = (record_walk){.rest = body,
                          .compressed = flags & BLOCK_IS_COMPRESSED,
                          .labelled = reader->header.version == 6,
                          .changed = HAS_EVERYTHING};
    return body.failed ? bp_reader_damaged(reader, "a block's header has a wrong size") : 0;
}

static void take_activity_id(bp_cursor *cursor, uint8_t *id)
{
    const uint8_t *bytes = bp_cursor_take(cursor, ACTIVITY_ID_BYTES);
    if (bytes)
        memcpy(id, bytes, ACTIVITY_ID_BYTES);
}

/* Reads ten bytes at most, without looking for the end of the input. */
static inline uint64_t next_varint(const uint8_t **next)
{
    uint64_t byte = *(*next)++;
    uint64_t value = byte;
#pragma GCC unroll 9
    for (unsigned shift = 7; shift < 64; shift += 7) {
        if (byte < 0x80)
            break;
        byte = *(*next)++;
        value += (byte - 1) << shift; /* the 1 cancels the marker bit of the byte before */
    }
    return value;
}

static const uint8_t *next_activity_id(const uint8_t *next, uint8_t *id)
{
    memcpy(id, next, ACTIVITY_ID_BYTES);
    return next + ACTIVITY_ID_BYTES;
}

/* There must be LONGEST_COMPRESSED_HEADER bytes to read. Gives the size of the header. */
static size_t read_compressed_header(record_walk *walk, const uint8_t *start)
{
    bp_reader_event *event = &walk->event;
    const uint8_t *next = start;
    uint8_t flags = *next++;
    if (flags & HAS_TYPE)
        walk->type_id = (uint32_t)next_varint(&next);
    if (flags & HAS_CAPTURE) {
        event->sequence += (uint32_t)next_varint(&next) + 1;
        event->capture_thread = next_varint(&next);
        event->processor = (uint32_t)next_varint(&next);
    } else if (walk->type_id != 0) {
        event->sequence++;
    }
    if (flags & HAS_THREAD)
        walk->thread = next_varint(&next);
    if (flags & HAS_STACK)
        walk->stack_id = (uint32_t)next_varint(&next);
    event->ticks += next_varint(&next);
    if ((flags & HAS_ACTIVITY) && walk->labelled)
        next_varint(&next);
    else if (flags & HAS_ACTIVITY)
        next = next_activity_id(next, event->activity_ids);
    if ((flags & HAS_RELATED_ACTIVITY) && !walk->labelled)
        next = next_activity_id(next, event->activity_ids + ACTIVITY_ID_BYTES);
    if (flags & HAS_SIZE)
        walk->payload_size = (uint32_t)next_varint(&next);
    event->sorted = flags & IS_SORTED;
    walk->changed |= flags;
    return (size_t)(next - start);
}

/* This is the reader's hottest path, so bounds are checked once for the whole record: near the
 * block's end, the header is read from a padded copy. */
static void take_compressed(record_walk *walk)
{
    uint8_t padded[LONGEST_COMPRESSED_HEADER];
    const uint8_t *header = walk->rest.next;
    if (walk->rest.left < sizeof padded)
        header = memcpy(memset(padded, 0, sizeof padded), header, walk->rest.left);
    size_t header_size = read_compressed_header(walk, header);
    uint64_t size = (uint64_t)header_size + walk->payload_size;
    if (size > walk->rest.left) {
        walk->event.payload.failed = true;
        return;
    }
    walk->event.payload.next = walk->rest.next + header_size;
    walk->event.payload.left = walk->payload_size;
    walk->rest.next += size;
    walk->rest.left -= (size_t)size;
}

__attribute__((noinline)) static void take_full(record_walk *walk)
{
    bp_cursor record = bp_cursor_slice(&walk->rest, bp_cursor_u32(&walk->rest));
    bp_reader_event *event = &walk->event;
    uint32_t type_id = bp_cursor_u32(&record);
    walk->type_id = type_id & ~FULL_RECORD_IS_SORTED;
    event->sorted = type_id & FULL_RECORD_IS_SORTED;
    event->sequence = bp_cursor_u32(&record);
    walk->thread = bp_cursor_u64(&record);
    event->capture_thread = bp_cursor_u64(&record);
    event->processor = bp_cursor_u32(&record);
    walk->stack_id = bp_cursor_u32(&record);
    event->ticks = bp_cursor_u64(&record);
    if (walk->labelled) {
        bp_cursor_u32(&record);
    } else {
        take_activity_id(&record, event->activity_ids);
        take_activity_id(&record, event->activity_ids + ACTIVITY_ID_BYTES);
    }
    event->payload = bp_cursor_slice(&record, bp_cursor_u32(&record));
    walk->changed = HAS_EVERYTHING;
}

static int take_record(bp_reader *reader, record_walk *walk)
{
    reader->record = walk->rest.next;
    if (walk->compressed)
        take_compressed(walk);
    else
        take_full(walk);
    return walk->event.payload.failed ? bp_reader_damaged(reader, "a record overruns its block")
                                      : 0;
}

static void look_up_thread(const bp_reader *reader, record_walk *walk)
{
    const bp_reader_thread *known =
        walk->labelled ? bp_map_find_pointer(&reader->threads, walk->thread) : NULL;
    walk->event.thread = known ? known->id : walk->thread;
    walk->event.pid = known ? known->pid : reader->header.pid;
    walk->event.thread_name = known && known->name[0] ? known->name : NULL;
}

static int look_up_changes(bp_reader *reader, record_walk *walk)
{
    bp_reader_event *event = &walk->event;
    if ((walk->changed & HAS_TYPE) &&
        !(event->type = bp_map_find_pointer(&reader->types, walk->type_id)))
        return bp_reader_damaged(reader, "an event of a type that was never defined");
    if (walk->changed & HAS_THREAD)
        look_up_thread(reader, walk);
    if (walk->changed & HAS_STACK)
        event->stack = walk->stack_id - 1 < reader->counted_stacks.count
                           ? reader->counted_stacks.items[walk->stack_id - 1]
                           : bp_map_find_pointer(&reader->other_stacks, walk->stack_id);
    if (walk->changed & HAS_CAPTURE)
        walk->last_sequence =
            bp_reader_reach_sequence(reader, event->capture_thread, event->sequence - 1);
    if (!walk->last_sequence)
        return reader->failure;
    *walk->last_sequence = event->sequence;
    walk->changed = 0;
    return 0;
}

__attribute__((flatten)) int bp_reader_read_events(bp_reader *reader, bp_cursor body)
{
    record_walk walk;
    int status = begin_walk(reader, body, &walk);
    while (status == 0 && walk.rest.left > 0) {
        if ((status = take_record(reader, &walk)) < 0 ||
            (status = look_up_changes(reader, &walk)) < 0)
            break;
        reader->progress.events++;
        if (reader->handlers.on_event)
            status = reader->handlers.on_event(reader->handlers.user, &walk.event);
    }
    return status;
}

int bp_reader_read_type_records(bp_reader *reader, bp_cursor body)
{
    record_walk walk;
    int status = begin_walk(reader, body, &walk);
    while (status == 0 && walk.rest.left > 0 && (status = take_record(reader, &walk)) == 0)
        status = bp_reader_define_type(reader, walk.event.payload);
    return status;
}
