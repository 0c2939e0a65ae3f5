#include "base/buffer.h"

#include <stdio.h>

#include "base/array.h"

void bp_buffer_fini(bp_buffer *buffer)
{
    bp_free(buffer->allocator, buffer->bytes);
    *buffer = (bp_buffer){.allocator = buffer->allocator};
}

void bp_buffer_clear(bp_buffer *buffer)
{
    buffer->size = 0;
    buffer->failed = false;
}

bool bp_buffer_reserve(bp_buffer *buffer, size_t extra)
{
    if (buffer->failed)
        return false;
    if (buffer->bytes && extra <= buffer->capacity - buffer->size)
        return true;
    size_t wanted = 0;
    buffer->failed = __builtin_add_overflow(buffer->size, extra, &wanted) ||
                     !bp_array_grow(buffer->allocator, &buffer->bytes, &buffer->capacity,
                                    wanted < 64 ? 64 : wanted, 1);
    return !buffer->failed;
}

uint8_t *bp_buffer_extend(bp_buffer *buffer, size_t size)
{
    if (!bp_buffer_reserve(buffer, size))
        return NULL;
    buffer->size += size;
    return buffer->bytes + buffer->size - size;
}

void bp_buffer_consume(bp_buffer *buffer, size_t size)
{
    buffer->size -= size;
    if (size > 0 && buffer->size > 0)
        memmove(buffer->bytes, buffer->bytes + size, buffer->size);
}

void bp_buffer_put(bp_buffer *buffer, const void *bytes, size_t size)
{
    uint8_t *target = size > 0 ? bp_buffer_extend(buffer, size) : NULL;
    if (target)
        memcpy(target, bytes, size);
}

void bp_buffer_put_zeros(bp_buffer *buffer, size_t size)
{
    uint8_t *target = bp_buffer_extend(buffer, size);
    if (target)
        memset(target, 0, size);
}

void bp_buffer_put_u8(bp_buffer *buffer, uint8_t value)
{
    bp_buffer_put(buffer, &value, sizeof value);
}

void bp_buffer_put_u16(bp_buffer *buffer, uint16_t value)
{
    bp_buffer_put(buffer, &value, sizeof value);
}

void bp_buffer_put_u32(bp_buffer *buffer, uint32_t value)
{
    bp_buffer_put(buffer, &value, sizeof value);
}

void bp_buffer_put_u64(bp_buffer *buffer, uint64_t value)
{
    bp_buffer_put(buffer, &value, sizeof value);
}

void bp_buffer_put_varint(bp_buffer *buffer, uint64_t value)
{
    if (!bp_buffer_reserve(buffer, BP_VARINT_MAX_BYTES))
        return;
    uint8_t *next = buffer->bytes + buffer->size;
    for (; value >= 0x80; value >>= 7)
        *next++ = (uint8_t)(value | 0x80);
    *next++ = (uint8_t)value;
    buffer->size = (size_t)(next - buffer->bytes);
}

void bp_buffer_patch_u16(bp_buffer *buffer, size_t offset, uint16_t value)
{
    if (!buffer->failed)
        memcpy(buffer->bytes + offset, &value, sizeof value);
}

void bp_buffer_patch_u32(bp_buffer *buffer, size_t offset, uint32_t value)
{
    if (!buffer->failed)
        memcpy(buffer->bytes + offset, &value, sizeof value);
}

void bp_buffer_put_text(bp_buffer *buffer, const char *text)
{
    bp_buffer_put(buffer, text, strlen(text));
}

void bp_buffer_vprintf(bp_buffer *buffer, const char *format, va_list arguments)
{
    va_list measured;
    va_copy(measured, arguments);
    int size = vsnprintf(NULL, 0, format, measured);
    va_end(measured);
    if (size < 0)
        buffer->failed = true;
    if (!bp_buffer_reserve(buffer, (size_t)size + 1))
        return;
    vsnprintf((char *)buffer->bytes + buffer->size, (size_t)size + 1, format, arguments);
    buffer->size += (size_t)size;
}

void bp_buffer_printf(bp_buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    bp_buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

const char *bp_buffer_text(bp_buffer *buffer)
{
    if (!bp_buffer_reserve(buffer, 1))
        return "";
    buffer->bytes[buffer->size] = 0;
    return (const char *)buffer->bytes;
}

char *bp_buffer_take_text(bp_buffer *buffer)
{
    char *text = NULL;
    bp_buffer_put_u8(buffer, 0);
    if (!buffer->failed) {
        text = (char *)buffer->bytes;
        buffer->bytes = NULL;
    }
    bp_buffer_fini(buffer);
    return text;
}
