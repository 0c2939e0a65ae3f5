#include "jit/dump.h"

enum { IS_BIG_ENDIAN = 1, IS_STRIPPED = 2, HAS_WIDE_FRAMES = 8, KNOWN_FLAGS = 0x1F };
enum { OBJECT_CHILD, OBJECT_TABLE, OBJECT_INT64, OBJECT_UINT64, OBJECT_COMPLEX, OBJECT_STRING };
enum { ITEM_INTEGER = 3, ITEM_NUMBER, ITEM_STRING };
enum { FIRST_LETTER_OF_NAMES = 7, MAX_CODE_SIZE = 1 << 26 };

static void skip_numbers(bp_cursor *bytes, int count)
{
    while (count-- > 0)
        bp_cursor_varint(bytes);
}

static void skip_table(bp_cursor *bytes)
{
    uint64_t count = bp_cursor_varint(bytes);
    for (count += 2 * bp_cursor_varint(bytes); count > 0 && !bytes->failed; count--) {
        uint64_t kind = bp_cursor_varint(bytes);
        if (kind >= ITEM_STRING)
            bp_cursor_take(bytes, kind - ITEM_STRING);
        else
            skip_numbers(bytes, kind == ITEM_NUMBER ? 2 : kind == ITEM_INTEGER);
    }
}

/* Gives how many of them are functions. */
static size_t skip_objects(bp_cursor *bytes, uint32_t count)
{
    size_t child_count = 0;
    for (; count > 0 && !bytes->failed; count--) {
        uint64_t kind = bp_cursor_varint(bytes);
        if (kind >= OBJECT_STRING)
            bp_cursor_take(bytes, kind - OBJECT_STRING);
        else if (kind == OBJECT_TABLE)
            skip_table(bytes);
        else if (kind == OBJECT_CHILD)
            child_count++;
        else
            skip_numbers(bytes, kind == OBJECT_COMPLEX ? 4 : 2);
    }
    return child_count;
}

static bp_cursor read_since(bp_cursor start, const bp_cursor *now)
{
    return bp_cursor_over(start.next, now->failed ? 0 : start.left - now->left);
}

static void skip_text(bp_cursor *bytes)
{
    while (bp_cursor_u8(bytes) != 0)
        continue;
}

static void read_debug_information(bplj_dumped *function, bp_cursor *bytes)
{
    function->lines = bp_cursor_slice(bytes, function->code_size * bplj_line_bytes(function));
    bp_cursor start = *bytes;
    for (int index = 0; index < function->upvalue_count; index++)
        skip_text(bytes);
    function->upvalue_names = read_since(start, bytes);
    function->locals = bp_cursor_slice(bytes, bytes->left);
}

static size_t read_function(bplj_dumped *function, bp_cursor *bytes)
{
    function->flags = bp_cursor_u8(bytes);
    function->parameter_count = bp_cursor_u8(bytes);
    function->register_count = bp_cursor_u8(bytes);
    function->upvalue_count = bp_cursor_u8(bytes);
    function->object_count = (uint32_t)bp_cursor_varint(bytes);
    function->number_count = (uint32_t)bp_cursor_varint(bytes);
    function->code_size = (int)(bp_cursor_varint(bytes) % MAX_CODE_SIZE);
    bool has_debug_information = bp_cursor_varint(bytes) > 0;
    function->first_line = has_debug_information ? (uint32_t)bp_cursor_varint(bytes) : 0;
    function->line_span = has_debug_information ? (uint32_t)bp_cursor_varint(bytes) : 0;
    function->code = bp_cursor_slice(bytes, (size_t)function->code_size * 4);
    function->upvalues = bp_cursor_slice(bytes, (size_t)function->upvalue_count * 2);
    bp_cursor start = *bytes;
    size_t child_count = skip_objects(bytes, function->object_count);
    function->objects = read_since(start, bytes);
    start = *bytes;
    for (uint32_t index = 0; index < function->number_count && !bytes->failed; index++)
        skip_numbers(bytes, (int)(bp_cursor_varint(bytes) & 1));
    function->numbers = read_since(start, bytes);
    if (has_debug_information)
        read_debug_information(function, bytes);
    return child_count;
}

static bool add_function(bplj_dump *dump, bp_cursor whole, bp_cursor body)
{
    bplj_dumped function = {.whole = whole, .first_descendant = dump->functions.count};
    for (size_t child_count = read_function(&function, &body); child_count > 0; child_count--) {
        if (function.first_descendant == 0)
            return false;
        function.first_descendant =
            dump->functions.items[function.first_descendant - 1].first_descendant;
    }
    bplj_dumped *added = bp_array_push(&dump->functions);
    if (added)
        *added = function;
    return added && !body.failed && body.left == 0 && function.code_size > 0;
}

bool bplj_dump_read(bplj_dump *dump, const void *bytes, size_t size)
{
    bp_cursor all = bp_cursor_over(bytes, size);
    bp_cursor rest = all;
    *dump = (bplj_dump){0};
    const uint8_t *signature = bp_cursor_take(&rest, 4);
    uint64_t flags = bp_cursor_varint(&rest);
    if (!signature || memcmp(signature, "\x1BLJ\x02", 4) != 0 || flags > KNOWN_FLAGS ||
        (flags & (IS_BIG_ENDIAN | IS_STRIPPED | HAS_WIDE_FRAMES)) != HAS_WIDE_FRAMES)
        return false;
    dump->chunk_name = bp_cursor_slice(&rest, bp_cursor_varint(&rest));
    dump->header = read_since(all, &rest);
    for (;;) {
        bp_cursor start = rest;
        bp_cursor body = bp_cursor_slice(&rest, bp_cursor_varint(&rest));
        if (body.left == 0)
            break;
        if (!add_function(dump, read_since(start, &rest), body))
            return false;
    }
    return !rest.failed && dump->functions.count > 0 &&
           dump->functions.items[dump->functions.count - 1].first_descendant == 0;
}

void bplj_dump_fini(bplj_dump *dump)
{
    bp_array_fini(&dump->functions);
}

uint32_t bplj_line(const bplj_dumped *function, int64_t offset)
{
    bp_cursor lines = function->lines;
    bp_cursor_take(&lines, (size_t)offset * bplj_line_bytes(function));
    uint32_t distance = (uint32_t)bp_cursor_number(&lines, bplj_line_bytes(function));
    return lines.failed ? 0 : function->first_line + distance;
}

/* The hidden variables of loops have a number in place of a name. */
bp_cursor bplj_next_local_name(bp_cursor *locals)
{
    bp_cursor start = *locals;
    uint8_t first = bp_cursor_u8(locals);
    if (first >= FIRST_LETTER_OF_NAMES)
        skip_text(locals);
    return first == 0 ? (bp_cursor){0} : read_since(start, locals);
}
