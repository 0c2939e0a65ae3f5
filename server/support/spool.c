#include "server/support/spool.h"

#include <sys/param.h>
#include <unistd.h>

#include "server/support/scratch_file.h"

#define SPILL_BYTES (256U << 10)

void spool_fini(spool *self)
{
    if (self->file)
        fclose(self->file);
    bp_buffer_fini(&self->latest);
}

static void spill(spool *self)
{
    bp_buffer *latest = &self->latest;
    self->is_stuck = (!self->file && scratch_file_open(&self->file, NULL) < 0) ||
                     pwrite(fileno(self->file), latest->bytes, latest->size,
                            (off_t)self->file_bytes) != (ssize_t)latest->size;
    if (self->is_stuck)
        return;
    self->file_bytes += latest->size;
    bp_buffer_clear(latest);
}

static void spill_if_full(spool *self)
{
    if (self->latest.size >= SPILL_BYTES && !self->is_stuck)
        spill(self);
}

void spool_put(spool *self, const void *bytes, size_t size)
{
    spill_if_full(self);
    bp_buffer_put(&self->latest, bytes, size);
}

void spool_put_numbers(spool *self, const uint64_t *numbers, size_t count)
{
    spill_if_full(self);
    if (!bp_buffer_reserve(&self->latest, count * BP_VARINT_MAX_BYTES))
        return;
    uint8_t *next = self->latest.bytes + self->latest.size;
    for (size_t index = 0; index < count; index++)
        next = varint_write(next, numbers[index]);
    self->latest.size = (size_t)(next - self->latest.bytes);
}

void spool_put_text(spool *self, const char *text)
{
    spool_put(self, text, strlen(text) + 1);
}

bool spool_copy(const spool *self, uint64_t offset, uint8_t *bytes, size_t size)
{
    size_t in_file = offset < self->file_bytes ? (size_t)MIN(size, self->file_bytes - offset) : 0;
    if (in_file < size)
        memcpy(bytes + in_file, self->latest.bytes + (offset + in_file - self->file_bytes),
               size - in_file);
    return in_file == 0 ||
           pread(fileno(self->file), bytes, in_file, (off_t)offset) == (ssize_t)in_file;
}

spool_reader *spool_read(const spool *source)
{
    spool_reader *reader = bp_reallocate(NULL, NULL, 1, sizeof *reader);
    reader->source = source;
    reader->offset = 0;
    reader->rest = bp_cursor_over(reader->bytes, 0);
    reader->failed = false;
    return reader;
}

void spool_reader_seek(spool_reader *reader, uint64_t offset)
{
    if (offset == reader->offset - reader->rest.left)
        return;
    reader->offset = offset;
    reader->rest.left = 0;
}

bool spool_reader_refill(spool_reader *reader)
{
    const spool *source = reader->source;
    uint64_t end = spool_size(source);
    if (reader->offset == end || reader->failed)
        return reader->rest.left > 0;
    size_t used = reader->rest.left;
    memmove(reader->bytes, reader->rest.next, used);
    size_t size = (size_t)MIN(end - reader->offset, sizeof reader->bytes - used);
    reader->failed = !spool_copy(source, reader->offset, reader->bytes + used, size);
    reader->offset += size;
    reader->rest = bp_cursor_over(reader->bytes, reader->failed ? 0 : used + size);
    return !reader->failed;
}

bool spool_reader_finish(spool_reader *reader)
{
    bool whole = !reader->failed;
    bp_free(NULL, reader);
    return whole;
}
