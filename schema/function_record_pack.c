#include "schema/function_record.h"

#include <string.h>

enum { FUNCTIONS_FIELD = 4, MOST_BYTES_OF_32_BITS = 5, MOST_HEAD_BYTES = 2 + BP_VARINT_MAX_BYTES };

static uint8_t *put_varint(uint8_t *next, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *next++ = (uint8_t)(value | 0x80);
    *next++ = (uint8_t)value;
    return next;
}

static uint8_t *put_bytes(uint8_t *next, const void *bytes, size_t size)
{
    return (uint8_t *)memcpy(next, bytes, size) + size;
}

static uint8_t *put_tag(uint8_t *next, uint32_t field, ProtobufCWireType type)
{
    return put_varint(next, field << 3 | type);
}

static uint8_t *put_number(uint8_t *next, uint32_t field, uint64_t value)
{
    return value ? put_varint(put_tag(next, field, PROTOBUF_C_WIRE_TYPE_VARINT), value) : next;
}

/* Begins a field whose size is not known yet. It is taken to fit one byte. */
static uint8_t *begin_sized(uint8_t *next, uint32_t field)
{
    return put_tag(next, field, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) + 1;
}

static uint8_t *end_sized(uint8_t *start, const uint8_t *end)
{
    size_t size = (size_t)(end - start), more = 0;
    while (size >> 7 * (more + 1))
        more++;
    if (more > 0)
        memmove(start + more, start, size);
    return put_varint(start - 1, size) + size;
}

static uint8_t *put_text(uint8_t *next, uint32_t field, const char *text)
{
    if (!*text)
        return next;
    size_t size = strlen(text);
    next = put_varint(put_tag(next, field, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED), size);
    return put_bytes(next, text, size);
}

static uint8_t *put_table(uint8_t *next, uint32_t field, const uint32_t *numbers, size_t count)
{
    if (count == 0)
        return next;
    uint8_t *start = next = begin_sized(next, field);
    for (const uint32_t *end = numbers + count; numbers < end;) {
        uint32_t number = *numbers++;
        if (number < 0x80) {
            *next++ = (uint8_t)number;
        } else if (number < 0x4000) {
            *next++ = (uint8_t)(number | 0x80);
            *next++ = (uint8_t)(number >> 7);
        } else {
            next = put_varint(next, number);
        }
    }
    return end_sized(start, next);
}

static uint8_t *put_hash(uint8_t *next, uint32_t field, uint64_t hash)
{
    if (hash == 0)
        return next;
    next = put_tag(next, field, PROTOBUF_C_WIRE_TYPE_64BIT);
    return put_bytes(next, &hash, sizeof hash);
}

/* The numbers are those of records.proto. */
static uint8_t *put_fields(uint8_t *next, const Bp__Function *function)
{
    next = put_number(next, 1, function->id);
    next = put_number(next, 2, function->module);
    next = put_text(next, 3, function->name);
    next = put_number(next, 4, function->line);
    next = put_number(next, 5, function->position);
    next = put_hash(next, 6, function->code_hash);
    next = put_number(next, 7, function->address);
    next = put_number(next, 8, function->code_size);
    next = put_number(next, 9, function->native != 0);
    next = put_number(next, 10, (uint64_t)function->counts);
    next = put_number(next, 11, function->first_counter);
    next = put_table(next, 12, function->block_offsets, function->n_block_offsets);
    next = put_table(next, 13, function->block_kinds, function->n_block_kinds);
    next = put_table(next, 14, function->line_offsets, function->n_line_offsets);
    next = put_table(next, 15, function->line_numbers, function->n_line_numbers);
    next = put_number(next, 16, function->token);
    next = put_number(next, 17, function->inlined_into);
    next = put_number(next, 18, function->inlined_at);
    next = put_text(next, 21, function->source_path);
    return put_table(next, 30, function->flow, function->n_flow);
}

static size_t most_bytes(const Bp__Function *function)
{
    size_t numbers = function->n_block_offsets + function->n_block_kinds +
                     function->n_line_offsets + function->n_line_numbers + function->n_flow;
    return (1 + (size_t)bp__function__descriptor.n_fields) * MOST_HEAD_BYTES +
           numbers * MOST_BYTES_OF_32_BITS + strlen(function->name) + strlen(function->source_path);
}

void bp_function_record_pack(bp_buffer *packed, const Bp__Function *function)
{
    if (!bp_buffer_reserve(packed, most_bytes(function)))
        return;
    uint8_t *start = begin_sized(packed->bytes + packed->size, FUNCTIONS_FIELD);
    packed->size = (size_t)(end_sized(start, put_fields(start, function)) - packed->bytes);
}
