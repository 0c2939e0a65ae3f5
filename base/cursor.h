/* Reads little-endian values from borrowed bytes. Reading past the end sets `failed` and gives
 * zeros from then on, so a parser checks once. */
#ifndef BASE_CURSOR_H
#define BASE_CURSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Blockpipe needs a little-endian machine"
#endif

typedef struct {
    const uint8_t *next;
    size_t left;
    bool failed;
} bp_cursor;

static inline bp_cursor bp_cursor_over(const void *bytes, size_t size)
{
    return (bp_cursor){bytes, size, false};
}

static inline void bp_cursor_fail(bp_cursor *cursor)
{
    cursor->failed = true;
    cursor->left = 0;
}

/* Steps over `size` bytes and gives their address, or NULL if there are fewer. */
static inline const uint8_t *bp_cursor_take(bp_cursor *cursor, size_t size)
{
    if (size > cursor->left) {
        bp_cursor_fail(cursor);
        return NULL;
    }
    const uint8_t *taken = cursor->next;
    if (size > 0)
        cursor->next += size;
    cursor->left -= size;
    return taken;
}

/* Steps over `size` bytes and gives a cursor over just those. */
static inline bp_cursor bp_cursor_slice(bp_cursor *cursor, size_t size)
{
    const uint8_t *taken = bp_cursor_take(cursor, size);
    return (bp_cursor){taken, cursor->failed ? 0 : size, cursor->failed};
}

/* An unsigned number of 1 to 8 bytes. */
static inline uint64_t bp_cursor_number(bp_cursor *cursor, size_t size)
{
    uint64_t value = 0;
    const uint8_t *taken = bp_cursor_take(cursor, size);
    if (taken)
        memcpy(&value, taken, size);
    return value;
}

static inline uint8_t bp_cursor_u8(bp_cursor *cursor)
{
    return (uint8_t)bp_cursor_number(cursor, 1);
}

static inline uint16_t bp_cursor_u16(bp_cursor *cursor)
{
    return (uint16_t)bp_cursor_number(cursor, 2);
}

static inline uint32_t bp_cursor_u32(bp_cursor *cursor)
{
    return (uint32_t)bp_cursor_number(cursor, 4);
}

static inline uint64_t bp_cursor_u64(bp_cursor *cursor)
{
    return bp_cursor_number(cursor, 8);
}

/* Unsigned LEB128, of at most ten bytes. */
static inline uint64_t bp_cursor_varint(bp_cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->left > 0; shift += 7) {
        uint8_t byte = *cursor->next++;
        cursor->left--;
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return value;
    }
    bp_cursor_fail(cursor);
    return 0;
}

#endif
