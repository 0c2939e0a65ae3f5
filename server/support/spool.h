/* Bytes that are appended, and read again. All but the latest wait in a scratch file, or in
 * memory where none can be written. A zeroed spool is empty. */
#ifndef SERVER_SUPPORT_SPOOL_H
#define SERVER_SUPPORT_SPOOL_H

#include <stdio.h>

#include "base/buffer.h"
#include "base/cursor.h"

/* An entry is what is put at once, or read at once. */
#define SPOOL_MAX_ENTRY_BYTES 32768

#define SPOOL_UNREADABLE "a temporary file cannot be read back; set TMPDIR to another folder"

typedef struct {
    bp_buffer latest;
    FILE *file;
    uint64_t file_bytes;
    bool is_stuck; /* in memory */
} spool;

void spool_fini(spool *self);

/* For hot loops that have made room beforehand. Gives the end. */
static inline uint8_t *varint_write(uint8_t *next, uint64_t number)
{
    for (; number >= 0x4000; number >>= 7)
        *next++ = (uint8_t)(number | 0x80);
    unsigned has_second = number >= 0x80; /* as often as not, so it is no branch */
    next[has_second] = (uint8_t)(number >> 7);
    next[0] = (uint8_t)(number | has_second << 7);
    return next + 1 + has_second;
}

/* Reads one that varint_write() wrote. */
static inline uint64_t varint_read(const uint8_t **next)
{
    uint64_t number = **next & 0x7F;
    uint64_t has_second = **next >> 7;
    uint64_t last = (*next)[has_second];
    if (last < 0x80) {
        *next += 1 + has_second;
        return number | (last << 7 & -has_second);
    }
    for (unsigned shift = 7; *(*next)++ >= 0x80; shift += 7)
        number |= (uint64_t)(**next & 0x7F) << shift;
    return number;
}

void spool_put(spool *self, const void *bytes, size_t size);
void spool_put_numbers(spool *self, const uint64_t *numbers, size_t count);
void spool_put_text(spool *self, const char *text);

static inline uint64_t spool_size(const spool *self)
{
    return self->file_bytes + self->latest.size;
}

/* Copies out bytes that were put. False if the file could not be read. */
bool spool_copy(const spool *self, uint64_t offset, uint8_t *bytes, size_t size);

typedef struct {
    const spool *source;
    uint64_t offset; /* of the end of `rest` */
    bp_cursor rest;  /* numbers are varints here, and texts end with their NUL */
    bool failed;     /* the file could not be read */
    uint8_t bytes[4 * SPOOL_MAX_ENTRY_BYTES];
} spool_reader;

spool_reader *spool_read(const spool *source);
void spool_reader_seek(spool_reader *reader, uint64_t offset);

bool spool_reader_refill(spool_reader *reader);

/* Makes `rest` hold at least the next entry. False at the end. */
static inline bool spool_reader_has_entry(spool_reader *reader)
{
    return reader->rest.left >= SPOOL_MAX_ENTRY_BYTES || spool_reader_refill(reader);
}

/* Frees the reader, and tells whether all went well. */
bool spool_reader_finish(spool_reader *reader);

#endif
