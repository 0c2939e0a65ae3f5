#include "tests/profile/handmade.h"

#include "base/array.h"
#include "base/text.h"

enum { TRACE = 1, EVENTS, METADATA, SEQUENCE_POINT, STACKS, THREADS };
enum { CODE_VARINT = 21 };

static void put_string(bp_buffer *buffer, const char *text)
{
    bp_buffer_put_varint(buffer, strlen(text));
    bp_buffer_put_text(buffer, text);
}

void handmade_block(handmade *trace, const char *name, uint8_t kind)
{
    bp_buffer *bytes = &trace->bytes;
    if (trace->version == 6) {
        bp_buffer_put_u32(bytes, (uint32_t)trace->body.size | (uint32_t)kind << 24);
    } else {
        bp_buffer_put_text(bytes, "\5\5\1");
        bp_buffer_put_u32(bytes, kind == TRACE ? trace->version : 2);
        bp_buffer_put_u32(bytes, kind == TRACE ? trace->version : 2);
        bp_buffer_put_u32(bytes, (uint32_t)strlen(name));
        bp_buffer_printf(bytes, "%s\6", name);
        if (kind != TRACE) {
            bp_buffer_put_u32(bytes, (uint32_t)trace->body.size);
            bp_buffer_put_zeros(bytes, (4 - bytes->size % 4) % 4);
        }
    }
    bp_buffer_put(bytes, trace->body.bytes, trace->body.size);
    bp_buffer_put_text(bytes, trace->version == 6 ? "" : "\6");
    bp_buffer_clear(&trace->body);
}

void handmade_begin(handmade *trace)
{
    static const uint16_t date[] = {2001, 9, 0, 9, 1, 46, 40, 0};
    bp_buffer_put_text(&trace->bytes, "Nettrace");
    bp_buffer_put_u32(&trace->bytes, trace->version == 6 ? 0 : 20);
    bp_buffer_put(&trace->body, date, sizeof date);
    bp_buffer_put_u64(&trace->body, 0);
    bp_buffer_put_u64(&trace->body, 1000 * HANDMADE_TICKS_PER_MS);
    bp_buffer_put_u32(&trace->body, trace->pointer_size);
    if (trace->version == 6) {
        bp_buffer_put_u32(&trace->bytes, 6);
        bp_buffer_put_u32(&trace->bytes, 99);
        bp_buffer_put_u32(&trace->body, 2);
        put_string(&trace->body, "ExpectedCPUSamplingRate");
        put_string(&trace->body, "2000000");
        put_string(&trace->body, "ProcessId");
        put_string(&trace->body, "7");
    } else {
        bp_buffer_put_text(&trace->bytes, "!FastSerialization.1");
        bp_buffer_put_u32(&trace->body, HANDMADE_PID);
        bp_buffer_put_u32(&trace->body, 1);
        bp_buffer_put_u32(&trace->body, 2000000);
    }
    handmade_block(trace, "Trace", TRACE);
}

typedef struct {
    uint32_t type, thread, sequence, stack;
    uint64_t ticks;
} record_header;

static void put_compressed(handmade *trace, record_header header)
{
    bp_buffer *body = &trace->body;
    bp_buffer_put_u8(body, trace->version == 6 ? 0xDF : 0xFF);
    bp_buffer_put_varint(body, header.type);
    bp_buffer_put_varint(body, header.sequence - 1);
    bp_buffer_put_varint(body, header.thread);
    bp_buffer_put_varint(body, UINT32_MAX);
    bp_buffer_put_varint(body, header.thread);
    bp_buffer_put_varint(body, header.stack);
    bp_buffer_put_varint(body, header.ticks);
    bp_buffer_put_zeros(body, trace->version == 6 ? 1 : 32);
    bp_buffer_put_varint(body, trace->payload.size);
    bp_buffer_put(body, trace->payload.bytes, trace->payload.size);
}

static void put_uncompressed(handmade *trace, record_header header)
{
    bp_buffer *body = &trace->body;
    size_t start = body->size;
    bp_buffer_put_u32(body, 0);
    bp_buffer_put_u32(body, header.type | 0x80000000U);
    bp_buffer_put_u32(body, header.sequence);
    bp_buffer_put_u64(body, header.thread);
    bp_buffer_put_u64(body, header.thread);
    bp_buffer_put_u32(body, 0);
    bp_buffer_put_u32(body, header.stack);
    bp_buffer_put_u64(body, header.ticks);
    bp_buffer_put_zeros(body, trace->version == 6 ? 4 : 32);
    bp_buffer_put_u32(body, (uint32_t)trace->payload.size);
    bp_buffer_put(body, trace->payload.bytes, trace->payload.size);
    bp_buffer_put_zeros(body, trace->version == 6 ? 0 : (4 - body->size % 4) % 4);
    bp_buffer_patch_u32(body, start, (uint32_t)(body->size - start - 4));
}

static void put_record(handmade *trace, record_header header)
{
    bp_buffer_put_u16(&trace->body, 24); /* four bytes more than a reader knows */
    bp_buffer_put_u16(&trace->body, trace->compressed);
    bp_buffer_put_zeros(&trace->body, 20);
    (trace->compressed ? put_compressed : put_uncompressed)(trace, header);
    bp_buffer_clear(&trace->payload);
}

static void put_type_row(handmade *trace, uint32_t id, const char *provider, uint32_t event_id,
                         const char *name, const char *const *fields)
{
    bp_buffer *body = &trace->body;
    bp_buffer_put_zeros(body, 4);
    bp_buffer_put_varint(body, id);
    put_string(body, provider);
    bp_buffer_put_varint(body, event_id);
    put_string(body, name);
    size_t count_at = body->size;
    bp_buffer_put_u16(body, 0);
    for (uint16_t count = 0; fields && fields[count]; count++) {
        bp_buffer_put_u16(body, (uint16_t)(strlen(fields[count]) + 2));
        put_string(body, fields[count]);
        bp_buffer_put_u8(body, CODE_VARINT);
        bp_buffer_patch_u16(body, count_at, count + 1);
    }
    bp_buffer_put_u16(body, 0);
    bp_buffer_patch_u16(body, 2, (uint16_t)(body->size - 4));
}

void handmade_type(handmade *trace, uint32_t id, const char *provider, uint32_t event_id,
                   const char *name, const char *const *fields)
{
    if (trace->version == 6) {
        put_type_row(trace, id, provider, event_id, name, fields);
    } else {
        bp_buffer_put_u32(&trace->payload, id);
        bp_utf16_put(&trace->payload, provider);
        bp_buffer_put_u32(&trace->payload, event_id);
        bp_utf16_put(&trace->payload, name);
        bp_buffer_put_zeros(&trace->payload, 16); /* it may end before the count of fields */
        put_record(trace, (record_header){.sequence = 1});
    }
    handmade_block(trace, "MetadataBlock", METADATA);
}

void handmade_thread(handmade *trace, uint32_t index, uint64_t pid, const char *name)
{
    bp_buffer *body = &trace->body;
    bp_buffer_put_u16(body, 0);
    bp_buffer_put_varint(body, index);
    bp_buffer_put_u8(body, 4);
    put_string(body, "key");
    put_string(body, "value");
    bp_buffer_put_u8(body, 1);
    put_string(body, name);
    bp_buffer_put_u8(body, 2);
    bp_buffer_put_varint(body, pid);
    bp_buffer_put_u8(body, 3);
    bp_buffer_put_varint(body, 100 + index);
    bp_buffer_patch_u16(body, 0, (uint16_t)(body->size - 2));
    handmade_block(trace, NULL, THREADS);
}

void handmade_event(handmade *trace, uint32_t type, uint32_t thread, uint64_t ms,
                    const uint64_t *addresses, size_t depth)
{
    if (depth > 0) {
        bp_buffer_put_u32(&trace->body, ++trace->stack_count);
        bp_buffer_put_u32(&trace->body, 1);
        bp_buffer_put_u32(&trace->body, (uint32_t)depth * trace->pointer_size);
        for (size_t index = 0; index < depth; index++)
            bp_buffer_put(&trace->body, &addresses[index], trace->pointer_size);
        handmade_block(trace, "StackBlock", STACKS);
    }
    put_record(trace,
               (record_header){type, thread, ++trace->sequences[thread],
                               depth > 0 ? trace->stack_count : 0, ms * HANDMADE_TICKS_PER_MS});
    handmade_block(trace, "EventBlock", EVENTS);
}

void handmade_sequence_point(handmade *trace)
{
    bp_buffer *body = &trace->body;
    bp_buffer_put_zeros(body, trace->version == 6 ? 12 : 8);
    bp_buffer_put_u32(body, BP_COUNT_OF(trace->sequences));
    for (uint32_t thread = 0; thread < BP_COUNT_OF(trace->sequences); thread++) {
        if (trace->version == 6) {
            bp_buffer_put_varint(body, thread);
            bp_buffer_put_varint(body, trace->sequences[thread]);
        } else {
            bp_buffer_put_u64(body, thread);
            bp_buffer_put_u32(body, trace->sequences[thread]);
        }
    }
    handmade_block(trace, "SPBlock", SEQUENCE_POINT);
    trace->stack_count = 0;
}

void handmade_end(handmade *trace)
{
    if (trace->version == 6)
        bp_buffer_put_u32(&trace->bytes, 0);
    else
        bp_buffer_put_u8(&trace->bytes, 1);
    bp_buffer_fini(&trace->body);
    bp_buffer_fini(&trace->payload);
}
