/* Whatever is not as a provider writes it is left to protobuf-c, which then also judges it. */
#include "schema/function_record.h"

#include <string.h>

enum { FUNCTION_TAG = 4 << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, MOST_BYTES_OF_32_BITS = 5 };

#define NUMBER(field) ((field) << 3 | PROTOBUF_C_WIRE_TYPE_VARINT)
#define HASH(field) ((field) << 3 | PROTOBUF_C_WIRE_TYPE_64BIT)
#define SIZED(field) ((field) << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)

typedef struct {
    bp_cursor bytes;
    ProtobufCAllocator *allocator;
    bool skims;
} unpacking;

static inline uint64_t take_varint(bp_cursor *bytes)
{
    if (bytes->left == 0 || *bytes->next >= 0x80)
        return bp_cursor_varint(bytes);
    bytes->left--;
    return *bytes->next++;
}

static inline bp_cursor take_sized(bp_cursor *bytes)
{
    uint64_t size = take_varint(bytes);
    return bp_cursor_slice(bytes, size < SIZE_MAX ? (size_t)size : SIZE_MAX);
}

static void *allocate(unpacking *work, size_t size)
{
    void *memory = work->allocator->alloc(work->allocator->allocator_data, size);
    if (!memory)
        bp_cursor_fail(&work->bytes);
    return memory;
}

static void take_text(unpacking *work, char **text)
{
    bp_cursor bytes = take_sized(&work->bytes);
    char *copy = bytes.failed ? NULL : allocate(work, bytes.left + 1);
    if (!copy)
        return;
    *text = memcpy(copy, bytes.next, bytes.left);
    copy[bytes.left] = 0;
}

/* There is room for a number in each byte. Once the last byte is known to end a number, none can
 * run past it. */
static void take_table(unpacking *work, uint32_t **numbers, size_t *count)
{
    bp_cursor bytes = take_sized(&work->bytes);
    if (work->skims)
        return;
    if (bytes.left == 0 || bytes.next[bytes.left - 1] >= 0x80)
        bp_cursor_fail(&work->bytes);
    else
        *numbers = allocate(work, bytes.left * sizeof **numbers);
    if (!*numbers)
        return;
    uint32_t *number = *numbers;
    for (const uint8_t *next = bytes.next, *end = next + bytes.left; next < end;) {
        if (next[0] < 0x80) {
            *number++ = *next++;
        } else if (next[1] < 0x80) {
            *number++ = next[0] - 0x80U + ((uint32_t)next[1] << 7);
            next += 2;
        } else {
            bp_cursor rest = bp_cursor_over(next, (size_t)(end - next));
            *number++ = (uint32_t)bp_cursor_varint(&rest);
            if (rest.failed || rest.next - next > MOST_BYTES_OF_32_BITS) {
                bp_cursor_fail(&work->bytes);
                return;
            }
            next = rest.next;
        }
    }
    *count = (size_t)(number - *numbers);
}

/* The numbers are those of records.proto. */
static void take_field(unpacking *work, uint64_t tag, Bp__Function *function)
{
    bp_cursor *bytes = &work->bytes;
    uint64_t number = (tag & 7) == PROTOBUF_C_WIRE_TYPE_VARINT ? take_varint(bytes) : 0;
    /* clang-format off */
    switch (tag) {
    case NUMBER(1):  function->id = number; break;
    case NUMBER(2):  function->module = number; break;
    case SIZED(3):   take_text(work, &function->name); break;
    case NUMBER(4):  function->line = (uint32_t)number; break;
    case NUMBER(5):  function->position = (uint32_t)number; break;
    case HASH(6):    function->code_hash = bp_cursor_u64(bytes); break;
    case NUMBER(7):  function->address = number; break;
    case NUMBER(8):  function->code_size = (uint32_t)number; break;
    case NUMBER(9):  function->native = number != 0; break;
    case NUMBER(10): function->counts = (Bp__Counts)(uint32_t)number; break;
    case NUMBER(11): function->first_counter = number; break;
    case SIZED(12):  take_table(work, &function->block_offsets, &function->n_block_offsets); break;
    case SIZED(13):  take_table(work, &function->block_kinds, &function->n_block_kinds); break;
    case SIZED(14):  take_table(work, &function->line_offsets, &function->n_line_offsets); break;
    case SIZED(15):  take_table(work, &function->line_numbers, &function->n_line_numbers); break;
    case NUMBER(16): function->token = (uint32_t)number; break;
    case SIZED(21):  take_text(work, &function->source_path); break;
    case SIZED(30):  take_table(work, &function->flow, &function->n_flow); break;
    default:         bp_cursor_fail(bytes);
    }
    /* clang-format on */
}

static Bp__Function *unpack_function(ProtobufCAllocator *allocator, bp_cursor packed, bool skims)
{
    unpacking work = {packed, allocator, skims};
    Bp__Function *function = allocate(&work, sizeof *function);
    if (!function)
        return NULL;
    bp__function__init(function);
    for (uint64_t before = 0, tag = 0; work.bytes.left > 0; before = tag) {
        tag = take_varint(&work.bytes);
        take_field(&work, tag > before ? tag : 0, function);
    }
    if (!work.bytes.failed)
        return function;
    bp__function__free_unpacked(function, allocator);
    return bp__function__unpack(allocator, packed.left, packed.next);
}

/* Gives the whole of the record's next field, and the value if it is a function. */
static bp_cursor take_member(bp_cursor *record, bp_cursor *function)
{
    bp_cursor whole = *record;
    uint64_t tag = take_varint(record);
    bp_cursor value = take_sized(record);
    if ((tag & 7) != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED || tag > UINT32_MAX)
        bp_cursor_fail(record);
    *function = tag == FUNCTION_TAG ? value : (bp_cursor){.failed = true};
    whole.left -= record->left;
    return whole;
}

/* 0 also if the record has another form than fields with a size. */
static size_t count_functions(bp_cursor record, size_t *other_bytes)
{
    size_t count = 0;
    for (bp_cursor function; record.left > 0; count += !function.failed) {
        size_t size = take_member(&record, &function).left;
        *other_bytes += function.failed ? size : 0;
    }
    return record.failed ? 0 : count;
}

static Bp__Record *unpack_others(ProtobufCAllocator *allocator, bp_cursor packed, size_t size)
{
    uint8_t *others = allocator->alloc(allocator->allocator_data, size + 1);
    if (!others)
        return NULL;
    for (uint8_t *next = others; next < others + size;) {
        bp_cursor function, member = take_member(&packed, &function);
        if (function.failed)
            next = (uint8_t *)memcpy(next, member.next, member.left) + member.left;
    }
    Bp__Record *record = bp__record__unpack(allocator, size, others);
    allocator->free(allocator->allocator_data, others);
    return record;
}

static bool add_functions(ProtobufCAllocator *allocator, bp_cursor packed, bool skims,
                          Bp__Record *record)
{
    for (bp_cursor function; packed.left > 0; record->n_functions += !function.failed) {
        take_member(&packed, &function);
        if (!function.failed &&
            !(record->functions[record->n_functions] = unpack_function(allocator, function, skims)))
            return false;
    }
    return true;
}

Bp__Record *bp_record_unpack(ProtobufCAllocator *allocator, bp_cursor packed, bool skims)
{
    size_t other_bytes = 0, count = count_functions(packed, &other_bytes);
    if (count == 0)
        return bp__record__unpack(allocator, packed.left, packed.next);
    Bp__Record *record = unpack_others(allocator, packed, other_bytes);
    if (!record)
        return NULL;
    record->functions = allocator->alloc(allocator->allocator_data, count * sizeof(Bp__Function *));
    skims &= !record->snapshot && record->n_frames == 0;
    if (record->functions && add_functions(allocator, packed, skims, record))
        return record;
    bp__record__free_unpacked(record, allocator);
    return NULL;
}
