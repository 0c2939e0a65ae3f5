#include "server/support/gzip_stream.h"

#define ZLIB_CONST
#include <zlib.h>

#include "base/memory.h"

enum { ZLIB_MEMORY_LEVEL = 8, PIECE_BYTES = 1 << 14 };

typedef struct {
    FILE *target;
    z_stream gzip;
} gzip_stream;

static void *allocate_for_zlib(void *user, unsigned count, unsigned size)
{
    return bp_reallocate(user, NULL, count, size);
}

static void free_for_zlib(void *user, void *memory)
{
    bp_free(user, memory);
}

static void compress_input(gzip_stream *self, int flush)
{
    do {
        uint8_t compressed[PIECE_BYTES];
        self->gzip.next_out = compressed;
        self->gzip.avail_out = sizeof compressed;
        deflate(&self->gzip, flush);
        fwrite(compressed, 1, sizeof compressed - self->gzip.avail_out, self->target);
    } while (self->gzip.avail_out == 0);
}

static ssize_t on_write(void *user, const char *bytes, size_t size)
{
    gzip_stream *self = user;
    for (size_t done = 0; done < size; done += PIECE_BYTES) {
        self->gzip.next_in = (const Bytef *)bytes + done;
        self->gzip.avail_in = size - done < PIECE_BYTES ? (uInt)(size - done) : PIECE_BYTES;
        compress_input(self, Z_NO_FLUSH);
    }
    return (ssize_t)size;
}

static int on_close(void *user)
{
    gzip_stream *self = user;
    compress_input(self, Z_FINISH);
    deflateEnd(&self->gzip);
    bp_free(NULL, self);
    return 0;
}

FILE *gzip_stream_open(FILE *target)
{
    gzip_stream *self = bp_allocate(NULL, sizeof *self);
    *self = (gzip_stream){target, {.zalloc = allocate_for_zlib, .zfree = free_for_zlib}};
    deflateInit2(&self->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, ZLIB_MEMORY_LEVEL,
                 Z_DEFAULT_STRATEGY);
    FILE *stream =
        fopencookie(self, "w", (cookie_io_functions_t){.write = on_write, .close = on_close});
    if (!stream)
        bp_allocate(NULL, SIZE_MAX); /* reports the exhaustion as every other allocation does */
    return stream;
}
