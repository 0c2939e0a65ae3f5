/* A stream that gzips what it is given into another, and the limit for reading gzip. */
#ifndef SERVER_SUPPORT_GZIP_STREAM_H
#define SERVER_SUPPORT_GZIP_STREAM_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define GZIP_WINDOW_BITS (15 + 16) /* zlib's largest window, and its code for gzip's framing */
#define GZIP_FREE_BYTES (UINT64_C(64) << 20)
#define GZIP_MAX_RATIO 250

/* fclose() ends the gzip data and leaves `target` open. Failed writes show in its ferror(). */
FILE *gzip_stream_open(FILE *target);

static inline bool gzip_expands_too_far(uint64_t packed_bytes, uint64_t unpacked_bytes)
{
    return unpacked_bytes > GZIP_FREE_BYTES + GZIP_MAX_RATIO * packed_bytes;
}

#endif
