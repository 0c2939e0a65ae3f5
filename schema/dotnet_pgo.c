#include "schema/dotnet_pgo.h"

#include <errno.h>

#include "base/text.h"

#define LAST_CHUNK 0x80000000U

enum { FIELD_OFFSET, FIELD_KIND, FIELD_VALUE_COUNT, FIELD_OTHER, FIELD_TOTAL };
enum { VALUES_NONE, VALUES_32, VALUES_64, VALUES_TYPES, VALUES_METHODS, VALUES_MASK = 15 };
enum { FAMILY_NUMBERS, FAMILY_TYPES, FAMILY_METHODS };
enum { PREFIX_2_BYTES = 0x80, PREFIX_4_BYTES = 0xC0, PREFIX_8_BYTES = 0xC1 };

int bp_pgo_chunk_decode(const void *payload, size_t size, bp_pgo_chunk *chunk)
{
    bp_cursor cursor = bp_cursor_over(payload, size);
    bp_cursor_u16(&cursor); /* the runtime's instance */
    uint32_t flags = bp_cursor_u32(&cursor);
    uint32_t data_size = bp_cursor_u32(&cursor);
    chunk->index = flags & ~LAST_CHUNK;
    chunk->last = (flags & LAST_CHUNK) != 0;
    chunk->method_id = bp_cursor_u64(&cursor);
    chunk->module_id = bp_cursor_u64(&cursor);
    chunk->token = bp_cursor_u32(&cursor);
    chunk->type_name = bp_utf16_take(&cursor);
    chunk->name = bp_utf16_take(&cursor);
    chunk->signature = bp_utf16_take(&cursor);
    chunk->data = bp_cursor_slice(&cursor, data_size);
    return cursor.failed ? -EBADMSG : 0;
}

bool bp_pgo_chunk_encode(bp_buffer *payload, const bp_pgo_method *method, const bp_buffer *data,
                         uint32_t index)
{
    size_t start = (size_t)index * BP_PGO_CHUNK_BYTES;
    bool more = data->size - start > BP_PGO_CHUNK_BYTES;
    size_t size = more ? BP_PGO_CHUNK_BYTES : data->size - start;
    bp_buffer_put_u16(payload, 0);
    bp_buffer_put_u32(payload, more ? index : index | LAST_CHUNK);
    bp_buffer_put_u32(payload, (uint32_t)size);
    bp_buffer_put_u64(payload, method->method_id);
    bp_buffer_put_u64(payload, method->module_id);
    bp_buffer_put_u32(payload, method->token);
    bp_utf16_put(payload, method->type_name);
    bp_utf16_put(payload, method->name);
    bp_utf16_put(payload, method->signature);
    bp_buffer_put(payload, data->bytes + start, size);
    return more;
}

/* The two short forms keep the sign in their lowest bit. */
static uint64_t unrotate(uint64_t rotated, unsigned magnitude_bits)
{
    return (rotated >> 1) | ((rotated & 1) ? UINT64_MAX << magnitude_bits : 0);
}

/* Gives the two's complement, so that adding a hostile difference merely wraps. */
static uint64_t read_signed(bp_cursor *data)
{
    uint8_t first = bp_cursor_u8(data);
    if (first < PREFIX_2_BYTES)
        return unrotate(first, 6);
    if (first < PREFIX_4_BYTES)
        return unrotate((uint64_t)(first & 0x3F) << 8 | bp_cursor_u8(data), 13);
    if (first == PREFIX_4_BYTES)
        return (uint64_t)(int64_t)(int32_t)__builtin_bswap32(bp_cursor_u32(data));
    if (first != PREFIX_8_BYTES)
        bp_cursor_fail(data);
    return __builtin_bswap64(bp_cursor_u64(data));
}

static void write_signed(bp_buffer *data, uint64_t bits)
{
    int64_t value = (int64_t)bits;
    unsigned sign = value < 0;
    if (value >= -64 && value < 64) {
        bp_buffer_put_u8(data, (uint8_t)((bits & 0x3F) << 1 | sign));
    } else if (value >= -8192 && value < 8192) {
        uint16_t rotated = (uint16_t)(PREFIX_2_BYTES << 8 | (bits & 0x1FFF) << 1 | sign);
        bp_buffer_put_u16(data, __builtin_bswap16(rotated));
    } else if (value >= INT32_MIN && value <= INT32_MAX) {
        bp_buffer_put_u8(data, PREFIX_4_BYTES);
        bp_buffer_put_u32(data, __builtin_bswap32((uint32_t)bits));
    } else {
        bp_buffer_put_u8(data, PREFIX_8_BYTES);
        bp_buffer_put_u64(data, __builtin_bswap64(bits));
    }
}

static void read_fields(bp_cursor *data, bp_pgo_history *history)
{
    uint64_t changed = read_signed(data);
    if (changed >> FIELD_TOTAL)
        bp_cursor_fail(data);
    for (unsigned field = 0; field < FIELD_TOTAL; field++) {
        if (changed >> field & 1)
            history->fields[field] = (uint32_t)(history->fields[field] + read_signed(data));
    }
}

static void read_values(bp_cursor *data, bp_pgo_history *history)
{
    uint64_t type = history->fields[FIELD_KIND] & VALUES_MASK;
    if (type == VALUES_NONE)
        return;
    if (type > VALUES_METHODS)
        bp_cursor_fail(data);
    unsigned family = type == VALUES_TYPES     ? FAMILY_TYPES
                      : type == VALUES_METHODS ? FAMILY_METHODS
                                               : FAMILY_NUMBERS;
    for (uint64_t i = 0; i < history->fields[FIELD_VALUE_COUNT] && !data->failed; i++)
        history->values[family] += read_signed(data);
}

int bp_pgo_count_read(bp_cursor *data, bp_pgo_history *history, bp_pgo_count *count)
{
    for (;;) {
        read_fields(data, history);
        read_values(data, history);
        if (data->failed)
            return -EBADMSG;
        uint64_t kind = history->fields[FIELD_KIND];
        if (kind == 0)
            return 0;
        bool is_edge = kind == BP_PGO_KIND_EDGE_32 || kind == BP_PGO_KIND_EDGE_64;
        bool is_block = kind == BP_PGO_KIND_BLOCK_32 || kind == BP_PGO_KIND_BLOCK_64;
        if ((!is_edge && !is_block) || history->fields[FIELD_VALUE_COUNT] != 1)
            continue;
        uint64_t value = history->values[FAMILY_NUMBERS];
        *count = (bp_pgo_count){
            .is_edge = is_edge,
            .offset = (uint32_t)history->fields[FIELD_OFFSET],
            .target = is_edge ? (uint32_t)history->fields[FIELD_OTHER] : 0,
            .count = (kind & VALUES_MASK) == VALUES_32 ? (uint32_t)value : value,
        };
        return 1;
    }
}

uint32_t bp_pgo_count_kind(const bp_pgo_count *count, bool wide)
{
    if (count->is_edge)
        return wide ? BP_PGO_KIND_EDGE_64 : BP_PGO_KIND_EDGE_32;
    return wide ? BP_PGO_KIND_BLOCK_64 : BP_PGO_KIND_BLOCK_32;
}

static void write_fields(bp_buffer *data, bp_pgo_history *history, const uint64_t *fields)
{
    unsigned changed = 0;
    for (unsigned field = 0; field < FIELD_TOTAL; field++)
        changed |= (unsigned)(fields[field] != history->fields[field]) << field;
    /* .NET's readers lose their place after an empty mask. */
    if (changed == 0)
        changed = 1U << FIELD_OFFSET;
    write_signed(data, changed);
    for (unsigned field = 0; field < FIELD_TOTAL; field++) {
        if (changed >> field & 1)
            write_signed(data, fields[field] - history->fields[field]);
        history->fields[field] = fields[field];
    }
}

void bp_pgo_count_write(bp_buffer *data, bp_pgo_history *history, const bp_pgo_count *count,
                        bool wide)
{
    uint64_t fields[FIELD_TOTAL] = {count->offset, bp_pgo_count_kind(count, wide), 1,
                                    count->target};
    write_fields(data, history, fields);
    uint64_t value = wide ? count->count : (uint64_t)(int64_t)(int32_t)count->count;
    write_signed(data, value - history->values[FAMILY_NUMBERS]);
    history->values[FAMILY_NUMBERS] = value;
}

void bp_pgo_counts_end(bp_buffer *data, bp_pgo_history *history)
{
    write_signed(data, 1U << FIELD_KIND);
    write_signed(data, 0 - history->fields[FIELD_KIND]);
    *history = (bp_pgo_history){0};
}
