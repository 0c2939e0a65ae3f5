#include "hosts/mono/probed_copy.h"

#define DEBUG_ID_BYTES 16
#define IL_NOP 0x00

/* ldc.i8 ADDRESS; conv.u; then six bytes that increment what the address points to. */
enum { PROBE_ADDRESS = 1, PROBE_INCREMENT = 10, PROBE_BYTES = 16 };

static const void *take_items(bp_cursor *cursor, size_t count, size_t item_size)
{
    if (count > cursor->left / item_size)
        bp_cursor_fail(cursor);
    return bp_cursor_take(cursor, cursor->failed ? 0 : count * item_size);
}

bool probed_method_next(bp_cursor *methods, probed_method *method)
{
    if (methods->left == 0)
        return false;
    *method = (probed_method){.info.size = sizeof method->info};
    bp_function_info *info = &method->info;
    method->token = bp_cursor_u32(methods);
    info->token = bp_cursor_u32(methods);
    info->code_hash = bp_cursor_u64(methods);
    info->code_size = bp_cursor_u32(methods);
    method->call_probe = bp_cursor_u32(methods);
    info->block_count = bp_cursor_u32(methods);
    info->blocks = take_items(methods, info->block_count, sizeof *info->blocks);
    method->block_probes = take_items(methods, info->block_count, sizeof(uint32_t));
    info->line_count = bp_cursor_u32(methods);
    info->lines = take_items(methods, info->line_count, sizeof *info->lines);
    size_t path_words = bp_cursor_u32(methods);
    const char *path = take_items(methods, path_words, sizeof(uint32_t));
    if (methods->failed || info->block_count == 0 || path_words == 0 ||
        path[path_words * sizeof(uint32_t) - 1] != '\0') {
        bp_cursor_fail(methods);
        return false;
    }
    info->source_path = path[0] != '\0' ? path : NULL;
    if (!info->source_path)
        info->line_count = 0; /* or the assembly itself would be taken for its source */
    for (size_t i = 0; i < info->line_count && info->line == 0; i++)
        info->line = info->lines[i].line;
    return true;
}

/* The code starts with the probe for calls, and only a block's last instruction can have grown. */
uint32_t probed_method_original_offset(const probed_method *method, uint32_t offset)
{
    uint32_t position = method->call_probe + offset;
    size_t block = method->info.block_count - 1;
    while (block > 0 && method->block_probes[block] > position)
        block--;
    uint32_t start = method->block_probes[block] + PROBE_BYTES;
    return method->info.blocks[block].offset + (position > start ? position - start : 0);
}

static bool has_probes_in_image(const probed_copy *copy, const probed_method *method)
{
    bool inside = method->call_probe <= copy->image_size - PROBE_BYTES;
    for (size_t i = 0; i < method->info.block_count; i++)
        inside = inside && method->block_probes[i] <= copy->image_size - PROBE_BYTES;
    return inside;
}

bool probed_copy_parse(bp_buffer *bytes, probed_copy *copy)
{
    bp_cursor cursor = bp_cursor_over(bytes->bytes, bytes->size);
    copy->image_size = bp_cursor_u32(&cursor);
    copy->symbols_size = bp_cursor_u32(&cursor);
    copy->type_count = bp_cursor_u32(&cursor);
    copy->debug_id = bp_cursor_take(&cursor, DEBUG_ID_BYTES);
    copy->image = (uint8_t *)bp_cursor_take(&cursor, copy->image_size);
    copy->symbols = bp_cursor_take(&cursor, copy->symbols_size);
    copy->type_tokens = take_items(&cursor, copy->type_count, sizeof(uint32_t));
    copy->methods = cursor;
    if (copy->image_size < PROBE_BYTES ||
        (copy->image_size | copy->symbols_size) % sizeof(uint32_t) != 0)
        return false;
    for (probed_method method; probed_method_next(&cursor, &method);) {
        if (!has_probes_in_image(copy, &method))
            return false;
    }
    return !cursor.failed;
}

void probed_copy_aim(probed_copy *copy, uint32_t probe, uint64_t *counter, bool atomic)
{
    /* dup; ldind.i8; ldc.i4.1; conv.i8; add; stind.i8, in place of the call to Interlocked. */
    static const uint8_t plain_increment[] = {0x25, 0x4C, 0x17, 0x6A, 0x58, 0x55};
    uint8_t *code = copy->image + probe;
    if (!counter) {
        memset(code, IL_NOP, PROBE_BYTES);
        return;
    }
    uint64_t address = (uintptr_t)counter;
    memcpy(code + PROBE_ADDRESS, &address, sizeof address);
    if (!atomic)
        memcpy(code + PROBE_INCREMENT, plain_increment, sizeof plain_increment);
}
