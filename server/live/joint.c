#include "server/live/joint.h"

#include <stdio.h>

#include "base/map.h"
#include "base/text.h"
#include "schema/event_stream.h"

enum {
    BLOCK_END,
    BLOCK_TRACE,
    BLOCK_EVENTS,
    BLOCK_METADATA,
    BLOCK_SEQUENCE_POINT,
    BLOCK_STACKS,
    BLOCK_THREADS,
    BLOCK_REMOVED_THREADS
};
enum { THREAD_PID = 2, THREAD_ID = 3 };
enum { OPTION_OPCODE = 1, OPTION_KEYWORDS = 3, OPTION_LEVEL = 8, OPTION_VERSION = 9 };
enum { TAG_OPCODE = 1, TAG_FIELDS = 2, CODE_OBJECT = 1, CODE_ARRAY = 19, MAX_NESTING = 16 };

struct live_joint {
    bp_buffer *output;
    bp_event_stream *stream;
    uint64_t last_row;
    bp_map sequences; /* the latest number of each row */
};

static size_t begin_block(bp_buffer *output)
{
    bp_buffer_put_u32(output, 0);
    return output->size;
}

static void end_block(bp_buffer *output, size_t start, uint32_t kind)
{
    bp_buffer_patch_u32(output, start - 4, kind << 24 | (uint32_t)(output->size - start));
}

static size_t begin_row(bp_buffer *output)
{
    bp_buffer_put_u16(output, 0);
    return output->size;
}

static void end_row(bp_buffer *output, size_t start)
{
    bp_buffer_patch_u16(output, start - 2, (uint16_t)(output->size - start));
}

static void put_string(bp_buffer *output, const char *text)
{
    bp_buffer_put_varint(output, strlen(text));
    bp_buffer_put_text(output, text);
}

static void put_pair(bp_buffer *output, const char *key, uint32_t number)
{
    char value[16];
    snprintf(value, sizeof value, "%u", number);
    put_string(output, key);
    put_string(output, value);
}

static int on_header(void *user, const bp_reader_header *header)
{
    bp_buffer *output = ((live_joint *)user)->output;
    bp_buffer_put(output, "Nettrace\0\0\0\0\6\0\0\0\0\0\0\0", 20);
    size_t block = begin_block(output);
    bp_buffer_put(output, header->date, sizeof header->date);
    bp_buffer_put_u64(output, header->start_ticks);
    bp_buffer_put_u64(output, header->ticks_per_second);
    bp_buffer_put_u32(output, header->pointer_size);
    bp_buffer_put_u32(output, 3);
    put_pair(output, "ProcessId", header->pid);
    put_pair(output, "HardwareThreadCount", header->processor_count);
    put_pair(output, "ExpectedCPUSamplingRate", header->interval_ns);
    end_block(output, block, BLOCK_TRACE);
    return 0;
}

/* ---- Metadata ---- */

static void put_fields(bp_buffer *output, bp_cursor *list, bool tagged, unsigned depth);

/* A tagged field has its size and name first, and a plain one its name last. */
static void put_field(bp_buffer *output, bp_cursor *list, bool tagged, unsigned depth)
{
    bp_buffer name = {0};
    bp_buffer type = {0};
    bp_cursor sized = tagged ? bp_cursor_slice(list, bp_cursor_u32(list) - 4U) : (bp_cursor){0};
    bp_cursor *field = tagged ? &sized : list;
    if (tagged)
        bp_utf16_read(field, &name);
    uint32_t code = bp_cursor_u32(field);
    bp_buffer_put_u8(&type, (uint8_t)code);
    if (code == CODE_ARRAY && tagged)
        bp_buffer_put_u8(&type, (uint8_t)(code = bp_cursor_u32(field)));
    if (code == CODE_OBJECT)
        put_fields(&type, field, tagged, depth + 1);
    if (!tagged)
        bp_utf16_read(field, &name);
    size_t row = begin_row(output);
    put_string(output, bp_buffer_text(&name));
    bp_buffer_put(output, type.bytes, type.size);
    end_row(output, row);
    bp_buffer_fini(&name);
    bp_buffer_fini(&type);
}

static void put_fields(bp_buffer *output, bp_cursor *list, bool tagged, unsigned depth)
{
    size_t start = begin_row(output);
    uint32_t count = depth < MAX_NESTING ? bp_cursor_u32(list) : 0;
    uint16_t written = 0;
    for (; written < count && list->left > 0 && output->size - start < UINT16_MAX; written++)
        put_field(output, list, tagged, depth);
    bp_buffer_patch_u16(output, start - 2, written);
}

/* Fills `fields`, and gives the opcode. */
static uint8_t read_details(bp_cursor definition, bp_buffer *fields)
{
    for (int text = 0; text < 2; text++) { /* the id and provider; the event's id and name */
        bp_cursor_u32(&definition);
        bp_utf16_read(&definition, NULL);
    }
    bp_cursor_take(&definition, 16); /* the keywords, version and level */
    put_fields(fields, &definition, false, 0);
    uint8_t opcode = 0;
    while (definition.left > 0) {
        uint32_t size = bp_cursor_u32(&definition);
        uint8_t tag = bp_cursor_u8(&definition);
        bp_cursor body = bp_cursor_slice(&definition, size);
        if (tag == TAG_OPCODE)
            opcode = bp_cursor_u8(&body);
        if (tag == TAG_FIELDS) {
            bp_buffer_clear(fields);
            put_fields(fields, &body, true, 0);
        }
    }
    return opcode;
}

static int on_type(void *user, const bp_reader_type *type, bp_decoded_kind kind, uint32_t *note)
{
    (void)kind, (void)note;
    enum { MAX_PART_BYTES = UINT16_MAX / 4 }; /* a row's size has 16 bits */
    bp_buffer *output = ((live_joint *)user)->output;
    bp_buffer fields = {0};
    uint8_t opcode = read_details(type->definition, &fields);
    size_t block = begin_block(output);
    bp_buffer_put_u16(output, 0);
    size_t row = begin_row(output);
    bp_buffer_put_varint(output, type->id);
    put_string(output, strlen(type->provider) < MAX_PART_BYTES ? type->provider : "");
    bp_buffer_put_varint(output, type->event_id);
    put_string(output, strlen(type->name) < MAX_PART_BYTES ? type->name : "");
    if (fields.size < MAX_PART_BYTES)
        bp_buffer_put(output, fields.bytes, fields.size);
    else
        bp_buffer_put_u16(output, 0);
    size_t options = begin_row(output);
    const uint8_t small_options[] = {OPTION_OPCODE,  opcode,        OPTION_LEVEL,   type->level,
                                     OPTION_VERSION, type->version, OPTION_KEYWORDS};
    bp_buffer_put(output, small_options, sizeof small_options);
    bp_buffer_put_u64(output, type->keywords);
    end_row(output, options);
    end_row(output, row);
    end_block(output, block, BLOCK_METADATA);
    bp_buffer_fini(&fields);
    return 0;
}

/* ---- Events ---- */

static int on_event(void *user, const bp_event *event)
{
    *bp_map_insert(&((live_joint *)user)->sequences, event->raw->capture_thread) =
        event->raw->sequence;
    return 0;
}

static void put_sequence_point(live_joint *joint, bp_cursor body)
{
    bp_buffer_put_u64(joint->output, bp_cursor_u64(&body));
    bp_buffer_put_u32(joint->output, 0); /* threads and metadata are not forgotten */
    uint32_t count = bp_cursor_u32(&body);
    bp_buffer_put_u32(joint->output, count);
    for (; count > 0; count--) {
        uint64_t row = bp_cursor_u64(&body);
        bp_buffer_put_varint(joint->output, row);
        bp_buffer_put_varint(joint->output,
                             *bp_map_insert(&joint->sequences, row) = bp_cursor_u32(&body));
    }
}

static int on_block(void *user, const bp_reader_block *block)
{
    static const uint32_t kinds[] = {[BP_READER_BLOCK_STACKS] = BLOCK_STACKS,
                                     [BP_READER_BLOCK_EVENTS] = BLOCK_EVENTS,
                                     [BP_READER_BLOCK_SEQUENCE_POINT] = BLOCK_SEQUENCE_POINT,
                                     [BP_READER_BLOCK_END] = BLOCK_END};
    live_joint *joint = user;
    if (block->kind == BP_READER_BLOCK_HEADER || block->kind == BP_READER_BLOCK_METADATA)
        return 0;
    size_t start = begin_block(joint->output);
    if (block->kind == BP_READER_BLOCK_SEQUENCE_POINT)
        put_sequence_point(joint, block->body);
    else
        bp_buffer_put(joint->output, block->body.next, block->body.left);
    end_block(joint->output, start, kinds[block->kind]);
    return 0;
}

/* ---- The interface ---- */

live_joint *live_joint_create(bp_buffer *output)
{
    live_joint *joint = bp_allocate(NULL, sizeof *joint);
    joint->output = output;
    joint->stream = bp_event_stream_create(&(bp_event_handlers){
        on_header, on_type, on_event, NULL, on_block, .user = joint, .ignores_records = true});
    return joint;
}

void live_joint_destroy(live_joint *joint)
{
    if (!joint)
        return;
    bp_event_stream_destroy(joint->stream);
    bp_map_fini(&joint->sequences);
    bp_free(NULL, joint);
}

void live_joint_put(live_joint *joint, const bp_buffer *written)
{
    bp_event_stream_feed(joint->stream, written->bytes, written->size, NULL);
}

uint64_t live_joint_add_thread(live_joint *joint, uint64_t pid, uint64_t thread)
{
    bp_buffer *output = joint->output;
    size_t block = begin_block(output);
    size_t row = begin_row(output);
    bp_buffer_put_varint(output, ++joint->last_row);
    bp_buffer_put_u8(output, THREAD_PID);
    bp_buffer_put_varint(output, pid);
    bp_buffer_put_u8(output, THREAD_ID);
    bp_buffer_put_varint(output, thread);
    end_row(output, row);
    end_block(output, block, BLOCK_THREADS);
    return joint->last_row;
}

void live_joint_remove_thread(live_joint *joint, uint64_t row)
{
    size_t block = begin_block(joint->output);
    bp_buffer_put_varint(joint->output, row);
    bp_buffer_put_varint(joint->output, *bp_map_insert(&joint->sequences, row));
    end_block(joint->output, block, BLOCK_REMOVED_THREADS);
    bp_map_remove(&joint->sequences, row);
}
