#include "schema/ipc_wire.h"

#include <errno.h>

#include "base/text.h"

static const char MESSAGE_MAGIC[] = "DOTNET_IPC_V1";
static const char ADVERTISEMENT_MAGIC[] = "ADVR_V1";

static bool may_begin_with(const void *bytes, size_t size, const char *magic, size_t magic_size)
{
    return size == 0 || memcmp(bytes, magic, size < magic_size ? size : magic_size) == 0;
}

const char *bp_ipc_error_text(uint32_t code)
{
    switch (code) {
    case BP_IPC_BAD_ENCODING:
        return "bad encoding";
    case BP_IPC_UNKNOWN_COMMAND:
        return "unknown command";
    case BP_IPC_UNKNOWN_MAGIC:
        return "unknown protocol";
    case BP_IPC_NOT_SUPPORTED:
        return "not supported";
    case BP_IPC_INVALID_ARGUMENT:
        return "invalid argument";
    default:
        return "general failure";
    }
}

int bp_ipc_read_message(const void *bytes, size_t size, bp_ipc_message *message)
{
    if (!may_begin_with(bytes, size, MESSAGE_MAGIC, sizeof MESSAGE_MAGIC))
        return -EPROTO;
    if (size < BP_IPC_HEADER_BYTES)
        return -EAGAIN;
    bp_cursor cursor = bp_cursor_over(bytes, size);
    bp_cursor_take(&cursor, sizeof MESSAGE_MAGIC);
    message->size = bp_cursor_u16(&cursor);
    message->command = __builtin_bswap16(bp_cursor_u16(&cursor));
    bp_cursor_u16(&cursor);
    if (message->size < BP_IPC_HEADER_BYTES)
        return -EBADMSG;
    message->payload = bp_cursor_slice(&cursor, message->size - BP_IPC_HEADER_BYTES);
    return cursor.failed ? -EAGAIN : 0;
}

size_t bp_ipc_begin(bp_buffer *out, uint16_t command)
{
    size_t start = out->size;
    bp_buffer_put(out, MESSAGE_MAGIC, sizeof MESSAGE_MAGIC);
    bp_buffer_put_u16(out, 0);
    bp_buffer_put_u16(out, __builtin_bswap16(command));
    bp_buffer_put_u16(out, 0);
    return start;
}

void bp_ipc_end(bp_buffer *out, size_t start)
{
    if (out->size - start > BP_IPC_MAX_MESSAGE_BYTES)
        out->failed = true;
    bp_buffer_patch_u16(out, start + sizeof MESSAGE_MAGIC, (uint16_t)(out->size - start));
}

void bp_ipc_put_empty(bp_buffer *out, uint16_t command)
{
    bp_ipc_end(out, bp_ipc_begin(out, command));
}

void bp_ipc_put_u32(bp_buffer *out, uint16_t command, uint32_t value)
{
    size_t start = bp_ipc_begin(out, command);
    bp_buffer_put_u32(out, value);
    bp_ipc_end(out, start);
}

void bp_ipc_put_u64(bp_buffer *out, uint16_t command, uint64_t value)
{
    size_t start = bp_ipc_begin(out, command);
    bp_buffer_put_u64(out, value);
    bp_ipc_end(out, start);
}

void bp_ipc_put_string(bp_buffer *out, const char *text, size_t most_units)
{
    size_t count_offset = out->size;
    bp_buffer_put_u32(out, 0);
    if (!text || !*text)
        return;
    size_t start = out->size;
    bp_utf16_put(out, text);
    if (!out->failed && (out->size - start) / 2 - 1 > most_units) {
        out->size = start + most_units * 2;
        bp_buffer_put_u16(out, 0);
    }
    bp_buffer_patch_u32(out, count_offset, (uint32_t)((out->size - start) / 2));
}

void bp_ipc_read_string(bp_cursor *cursor, bp_buffer *utf8)
{
    uint32_t unit_count = bp_cursor_u32(cursor);
    if (unit_count > cursor->left / 2)
        bp_cursor_fail(cursor);
    if (unit_count == 0 || cursor->failed)
        return;
    bp_cursor units = bp_cursor_slice(cursor, (size_t)unit_count * 2);
    bp_utf16_read(&units, utf8);
    if (units.failed)
        bp_cursor_fail(cursor);
}

void bp_ipc_put_advertisement(bp_buffer *out, const bp_ipc_advertisement *advertisement)
{
    bp_buffer_put(out, ADVERTISEMENT_MAGIC, sizeof ADVERTISEMENT_MAGIC);
    bp_buffer_put(out, advertisement->cookie, BP_IPC_COOKIE_BYTES);
    bp_buffer_put_u64(out, advertisement->pid);
    bp_buffer_put_u16(out, 0);
}

int bp_ipc_read_advertisement(const void *bytes, size_t size, bp_ipc_advertisement *advertisement)
{
    if (!may_begin_with(bytes, size, ADVERTISEMENT_MAGIC, sizeof ADVERTISEMENT_MAGIC))
        return -EBADMSG;
    if (size < BP_IPC_ADVERTISEMENT_BYTES)
        return -EAGAIN;
    const uint8_t *cookie = (const uint8_t *)bytes + sizeof ADVERTISEMENT_MAGIC;
    memcpy(advertisement->cookie, cookie, BP_IPC_COOKIE_BYTES);
    memcpy(&advertisement->pid, cookie + BP_IPC_COOKIE_BYTES, sizeof advertisement->pid);
    return 0;
}
