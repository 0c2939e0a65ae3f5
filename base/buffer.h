/* A growable byte buffer that remembers failure: after the first failed write the later ones do
 * nothing, so a writer checks `failed` once. Numbers are written little-endian. A zeroed buffer is
 * empty and uses the default allocator. */
#ifndef BASE_BUFFER_H
#define BASE_BUFFER_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

#define BP_VARINT_MAX_BYTES 10

typedef struct {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
    bool failed;
    const bp_allocator *allocator;
} bp_buffer;

void bp_buffer_fini(bp_buffer *buffer);

/* Empties it and forgets a failure, keeping the memory. */
void bp_buffer_clear(bp_buffer *buffer);

/* Makes room for `extra` more bytes. */
bool bp_buffer_reserve(bp_buffer *buffer, size_t extra);

/* Appends `size` bytes for the caller to fill; NULL on failure. */
uint8_t *bp_buffer_extend(bp_buffer *buffer, size_t size);

/* Removes the first `size` bytes. */
void bp_buffer_consume(bp_buffer *buffer, size_t size);

void bp_buffer_put(bp_buffer *buffer, const void *bytes, size_t size);
void bp_buffer_put_zeros(bp_buffer *buffer, size_t size);
void bp_buffer_put_u8(bp_buffer *buffer, uint8_t value);
void bp_buffer_put_u16(bp_buffer *buffer, uint16_t value);
void bp_buffer_put_u32(bp_buffer *buffer, uint32_t value);
void bp_buffer_put_u64(bp_buffer *buffer, uint64_t value);
void bp_buffer_put_varint(bp_buffer *buffer, uint64_t value);

/* Overwrite a number that was written before. */
void bp_buffer_patch_u16(bp_buffer *buffer, size_t offset, uint16_t value);
void bp_buffer_patch_u32(bp_buffer *buffer, size_t offset, uint32_t value);

/* Text goes in without its NUL. */
void bp_buffer_put_text(bp_buffer *buffer, const char *text);
void bp_buffer_printf(bp_buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void bp_buffer_vprintf(bp_buffer *buffer, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

/* The content as a C string, borrowed until the next write; "" after a failure. */
const char *bp_buffer_text(bp_buffer *buffer);

/* The same, but the caller owns it and the buffer is left empty; NULL after a failure. */
char *bp_buffer_take_text(bp_buffer *buffer);

#endif
