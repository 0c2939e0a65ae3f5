#include "schema/nettrace_writer.h"

#include <errno.h>

#include "base/array.h"
#include "base/text.h"

enum {
    FULL_BLOCK_BYTES = 64 << 10,
    MAX_STACK_TABLE_BYTES = 2 << 20,
    BLOCK_HEADER_BYTES = 20,
    MAX_FRAMING_BYTES = 128,
};

enum { TAG_END_OF_STREAM = 1, TAG_END_OBJECT = 6, METADATA_TAG_FIELDS = 2, CODE_BYTE = 6 };

enum {
    HAS_TYPE = 0x01,
    HAS_CAPTURE_THREAD = 0x02,
    HAS_THREAD = 0x04,
    HAS_STACK = 0x08,
    HAS_ACTIVITY_IDS = 0x30,
    IS_SORTED = 0x40,
    HAS_PAYLOAD_SIZE = 0x80,
};

/* ---- Objects ---- */

static void put_opening(bp_buffer *output, const char *name, uint32_t version)
{
    bp_buffer_put(output, "\5\5\1", 3);
    bp_buffer_put_u32(output, version);
    bp_buffer_put_u32(output, version);
    bp_buffer_put_u32(output, (uint32_t)strlen(name));
    bp_buffer_put_text(output, name);
    bp_buffer_put_u8(output, TAG_END_OBJECT);
}

/* Moves `body` to the output, whole or not at all. */
static void put_block(bp_writer *writer, const char *name, const void *head, size_t head_size,
                      bp_buffer *body)
{
    bp_buffer *output = &writer->output;
    if (writer->failed || body->failed ||
        !bp_buffer_reserve(output, head_size + body->size + MAX_FRAMING_BYTES)) {
        writer->failed = true;
        return;
    }
    size_t start = output->size;
    put_opening(output, name, 2);
    bp_buffer_put_u32(output, (uint32_t)(head_size + body->size));
    bp_buffer_put_zeros(output, (0 - (writer->offset + output->size - start)) % 4);
    bp_buffer_put(output, head, head_size);
    bp_buffer_put(output, body->bytes, body->size);
    bp_buffer_put_u8(output, TAG_END_OBJECT);
    writer->offset += output->size - start;
    bp_buffer_clear(body);
}

void bp_writer_copy_block(bp_writer *writer, const char *name, const void *body, size_t size)
{
    put_block(writer, name, body, size, &(bp_buffer){0});
}

static void put_record_block(bp_writer *writer, const char *name, bp_buffer *records)
{
    uint8_t head[BLOCK_HEADER_BYTES] = {BLOCK_HEADER_BYTES, 0, 1 /* compressed */};
    memcpy(head + 4, &writer->lowest_ticks, 8);
    memcpy(head + 12, &writer->highest_ticks, 8);
    if (records->size > 0 || records->failed)
        put_block(writer, name, head, sizeof head, records);
}

static unsigned days_in_month(unsigned year, unsigned month)
{
    static const uint8_t days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    bool is_leap_year = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return days[month - 1] + (month == 2 && is_leap_year);
}

/* gmtime_r() would open the time zone's file, and settle the zone before the program has chosen. */
static void put_date(bp_buffer *output, int64_t unix_ms)
{
    enum { MS_PER_DAY = 86400000, THURSDAY = 4 };
    uint64_t ms = unix_ms > 0 ? (uint64_t)unix_ms : 0;
    uint64_t day = ms / MS_PER_DAY, weekday = (day + THURSDAY) % 7;
    unsigned year = 1970, month = 1;
    while (day >= days_in_month(year, month)) {
        day -= days_in_month(year, month);
        year += month == 12;
        month = month % 12 + 1;
    }
    uint64_t parts[] = {
        year,           month,    weekday, day + 1, ms / 3600000 % 24, ms / 60000 % 60,
        ms / 1000 % 60, ms % 1000};
    for (size_t index = 0; index < BP_COUNT_OF(parts); index++)
        bp_buffer_put_u16(output, (uint16_t)parts[index]);
}

void bp_writer_init(bp_writer *writer, const bp_allocator *allocator,
                    const bp_writer_header *header)
{
    *writer = (bp_writer){
        .output.allocator = allocator,
        .payload.allocator = allocator,
        .type_ids.allocator = allocator,
        .sequences.allocator = allocator,
        .stacks.allocator = allocator,
        .metadata_block.allocator = allocator,
        .stack_block.allocator = allocator,
        .event_block.allocator = allocator,
        .own_thread = BP_WRITER_OWN_THREAD,
        .latest_ticks = header->start_ticks,
    };
    bp_buffer *output = &writer->output;
    writer->failed = !bp_buffer_reserve(output, MAX_FRAMING_BYTES);
    bp_buffer_put(output, "Nettrace\x14\0\0\0!FastSerialization.1", 32);
    put_opening(output, "Trace", 4);
    put_date(output, header->start_unix_ms);
    bp_buffer_put_u64(output, header->start_ticks);
    bp_buffer_put_u64(output, header->ticks_per_second);
    bp_buffer_put_u32(output, header->pointer_size ? header->pointer_size : sizeof(uint64_t));
    bp_buffer_put_u32(output, header->pid);
    bp_buffer_put_u32(output, header->processor_count);
    bp_buffer_put_u32(output, header->sampling_interval_ns);
    bp_buffer_put_u8(output, TAG_END_OBJECT);
    writer->offset = output->size;
}

void bp_writer_fini(bp_writer *writer)
{
    bp_buffer_fini(&writer->output);
    bp_buffer_fini(&writer->payload);
    bp_map_fini(&writer->type_ids);
    bp_map_fini(&writer->sequences);
    bp_intern_fini(&writer->stacks);
    bp_buffer_fini(&writer->metadata_block);
    bp_buffer_fini(&writer->stack_block);
    bp_buffer_fini(&writer->event_block);
}

int bp_writer_flush(bp_writer *writer)
{
    put_record_block(writer, "MetadataBlock", &writer->metadata_block);
    uint32_t new_stacks[] = {writer->stacks_flushed + 1,
                             writer->stacks.count - writer->stacks_flushed};
    if (new_stacks[1] > 0)
        put_block(writer, "StackBlock", new_stacks, sizeof new_stacks, &writer->stack_block);
    writer->stacks_flushed = writer->stacks.count;
    put_record_block(writer, "EventBlock", &writer->event_block);
    writer->previous = (struct bp_writer_previous){0};
    return writer->failed ? -ENOMEM : 0;
}

void bp_writer_sequence_point(bp_writer *writer)
{
    if (bp_writer_flush(writer) < 0)
        return;
    bp_buffer *body = &writer->event_block;
    bp_buffer_put_u64(body, writer->latest_ticks);
    bp_buffer_put_u32(body, (uint32_t)writer->sequences.count);
    size_t position = 0;
    for (const bp_map_entry *entry; (entry = bp_map_next(&writer->sequences, &position));) {
        bp_buffer_put_u64(body, entry->key);
        bp_buffer_put_u32(body, (uint32_t)entry->value);
    }
    put_block(writer, "SPBlock", NULL, 0, body);
    bp_intern_fini(&writer->stacks);
    writer->stacks_flushed = writer->empty_stack = 0;
}

int bp_writer_finish(bp_writer *writer)
{
    bp_writer_sequence_point(writer);
    if (!writer->failed)
        bp_buffer_put_u8(&writer->output, TAG_END_OF_STREAM);
    return writer->failed || writer->output.failed ? -ENOMEM : 0;
}

/* ---- Event types ---- */

static void put_plain_fields(bp_buffer *metadata, const bp_writer_type *type)
{
    bp_buffer_put_u32(metadata, (uint32_t)type->field_count);
    for (size_t index = 0; index < type->field_count; index++) {
        bp_buffer_put_u32(metadata, type->fields[index].code);
        bp_utf16_put(metadata, type->fields[index].name);
    }
}

/* TraceEvent accepts an array only in this form. */
static void put_tagged_fields(bp_buffer *metadata, const bp_writer_type *type)
{
    bp_buffer_put_u32(metadata, 0);
    size_t tag_start = metadata->size;
    bp_buffer_put_u32(metadata, 0);
    bp_buffer_put_u8(metadata, METADATA_TAG_FIELDS);
    bp_buffer_put_u32(metadata, (uint32_t)type->field_count);
    for (size_t index = 0; index < type->field_count; index++) {
        size_t field_start = metadata->size;
        bp_buffer_put_u32(metadata, 0);
        bp_utf16_put(metadata, type->fields[index].name);
        bp_buffer_put_u32(metadata, type->fields[index].code);
        if (type->fields[index].code == BP_WRITER_BYTES)
            bp_buffer_put_u32(metadata, CODE_BYTE);
        bp_buffer_patch_u32(metadata, field_start, (uint32_t)(metadata->size - field_start));
    }
    bp_buffer_patch_u32(metadata, tag_start, (uint32_t)(metadata->size - tag_start - 5));
}

static bool has_array(const bp_writer_type *type)
{
    for (size_t index = 0; index < type->field_count; index++)
        if (type->fields[index].code == BP_WRITER_BYTES)
            return true;
    return false;
}

static void put_definition(bp_buffer *metadata, const bp_writer_type *type)
{
    bp_utf16_put(metadata, type->provider);
    bp_buffer_put_u32(metadata, type->event_id);
    bp_utf16_put(metadata, type->name ? type->name : "");
    bp_buffer_put_u64(metadata, type->keywords);
    bp_buffer_put_u32(metadata, type->version);
    bp_buffer_put_u32(metadata, type->level);
    if (has_array(type))
        put_tagged_fields(metadata, type);
    else
        put_plain_fields(metadata, type);
}

static void define_type(bp_writer *writer, const bp_writer_type *type, uint32_t id)
{
    bp_buffer metadata = {.allocator = writer->output.allocator};
    bp_buffer_put_u32(&metadata, id);
    if (type->definition)
        bp_buffer_put(&metadata, type->definition, type->definition_size);
    else
        put_definition(&metadata, type);

    bp_buffer_put_u8(&writer->metadata_block, IS_SORTED | HAS_PAYLOAD_SIZE);
    bp_buffer_put_varint(&writer->metadata_block, 0);
    bp_buffer_put_varint(&writer->metadata_block, metadata.size);
    bp_buffer_put(&writer->metadata_block, metadata.bytes, metadata.size);
    writer->failed |= metadata.failed;
    bp_buffer_fini(&metadata);
}

static uint32_t id_of_type(bp_writer *writer, const bp_writer_type *type)
{
    uint64_t *id = bp_map_insert(&writer->type_ids, (uintptr_t)type);
    if (!id) {
        writer->failed = true;
        return 0;
    }
    if (*id == 0) {
        *id = writer->type_id_offset + writer->type_ids.count;
        define_type(writer, type, (uint32_t)*id);
    }
    return (uint32_t)*id;
}

/* ---- Stacks ---- */

static uint32_t id_of_stack(bp_writer *writer, const uint64_t *addresses, size_t count)
{
    bool added = false;
    size_t size = count * sizeof *addresses;
    uint32_t number = bp_intern_add(&writer->stacks, addresses, size, &added);
    writer->failed |= number == BP_INTERN_NONE;
    if (added) {
        bp_buffer_put_u32(&writer->stack_block, (uint32_t)size);
        bp_buffer_put(&writer->stack_block, addresses, size);
    }
    return number + 1;
}

uint32_t bp_writer_stack(bp_writer *writer, const uint64_t *addresses, size_t count)
{
    if (writer->failed || count == 0)
        return 0;
    if (writer->stacks.bytes_size > MAX_STACK_TABLE_BYTES)
        bp_writer_sequence_point(writer);
    return id_of_stack(writer, addresses,
                       count < BP_WRITER_MAX_FRAMES ? count : BP_WRITER_MAX_FRAMES);
}

/* Old versions of TraceEvent take stack 0 for the previous event's. */
static uint32_t id_of_empty_stack(bp_writer *writer)
{
    if (writer->empty_stack == 0)
        writer->empty_stack = id_of_stack(writer, &writer->offset, 0);
    return writer->empty_stack;
}

/* ---- Events ---- */

static uint32_t advance_sequence(bp_writer *writer, uint64_t thread, uint32_t count)
{
    uint64_t *sequence = bp_map_insert(&writer->sequences, thread);
    writer->failed |= !sequence;
    return sequence ? (uint32_t)(*sequence += count) : 0;
}

void bp_writer_lose(bp_writer *writer, uint64_t thread, uint32_t count)
{
    advance_sequence(writer, thread, count);
}

void bp_writer_forget_thread(bp_writer *writer, uint64_t thread)
{
    bp_map_remove(&writer->sequences, thread);
}

/* Every record is marked as sorted, or TraceEvent would hold it back, and lose it in a cut file. */
static void put_event_header(bp_buffer *block, const struct bp_writer_previous *previous,
                             const struct bp_writer_previous *next)
{
    bool new_thread = next->thread != previous->thread;
    unsigned flags = IS_SORTED;
    flags |= next->type_id != previous->type_id ? HAS_TYPE : 0;
    flags |= new_thread || next->sequence != previous->sequence + 1 ? HAS_CAPTURE_THREAD : 0;
    flags |= new_thread ? HAS_THREAD : 0;
    flags |= next->stack != previous->stack ? HAS_STACK : 0;
    flags |= next->payload_size != previous->payload_size ? HAS_PAYLOAD_SIZE : 0;
    if (memcmp(next->activity_ids, previous->activity_ids, sizeof next->activity_ids) != 0)
        flags |= HAS_ACTIVITY_IDS;
    bp_buffer_put_u8(block, (uint8_t)flags);
    if (flags & HAS_TYPE)
        bp_buffer_put_varint(block, next->type_id);
    if (flags & HAS_CAPTURE_THREAD) {
        bp_buffer_put_varint(block, (uint32_t)(next->sequence - previous->sequence - 1));
        bp_buffer_put_varint(block, next->thread);
        bp_buffer_put_varint(block, 0); /* the processor */
    }
    if (flags & HAS_THREAD)
        bp_buffer_put_varint(block, next->thread);
    if (flags & HAS_STACK)
        bp_buffer_put_varint(block, next->stack);
    bp_buffer_put_varint(block, next->ticks - previous->ticks);
    if (flags & HAS_ACTIVITY_IDS)
        bp_buffer_put(block, next->activity_ids, sizeof next->activity_ids);
    if (flags & HAS_PAYLOAD_SIZE)
        bp_buffer_put_varint(block, next->payload_size);
}

static void note_ticks(bp_writer *writer, uint64_t ticks)
{
    bool first = writer->event_block.size == 0;
    if (first || ticks < writer->lowest_ticks)
        writer->lowest_ticks = ticks;
    if (first || ticks > writer->highest_ticks)
        writer->highest_ticks = ticks;
    if (ticks > writer->latest_ticks)
        writer->latest_ticks = ticks;
}

void bp_writer_put(bp_writer *writer, const bp_writer_event *event)
{
    if (writer->failed)
        return;
    struct bp_writer_previous next = {
        .thread = event->thread, .ticks = event->ticks, .payload_size = event->payload_size};
    memcpy(next.activity_ids, writer->activity_ids, sizeof next.activity_ids);
    next.type_id = id_of_type(writer, event->type);
    next.sequence = advance_sequence(writer, event->thread, 1);
    next.stack = event->stack ? event->stack : id_of_empty_stack(writer);
    note_ticks(writer, event->ticks);
    put_event_header(&writer->event_block, &writer->previous, &next);
    bp_buffer_put(&writer->event_block, event->payload, event->payload_size);
    writer->previous = next;
    if (writer->event_block.size + writer->stack_block.size >= FULL_BLOCK_BYTES)
        bp_writer_flush(writer);
}

bp_buffer *bp_writer_begin_payload(bp_writer *writer)
{
    bp_buffer_clear(&writer->payload);
    return &writer->payload;
}

void bp_writer_put_payload(bp_writer *writer, const bp_writer_type *type, uint64_t thread,
                           uint64_t ticks)
{
    writer->failed |= writer->payload.failed;
    bp_writer_put(writer, &(bp_writer_event){.type = type,
                                             .thread = thread,
                                             .ticks = ticks,
                                             .payload = writer->payload.bytes,
                                             .payload_size = writer->payload.size});
}
