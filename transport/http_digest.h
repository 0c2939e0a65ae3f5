/* The two encodings that HTTP's handshakes are written in. */
#ifndef TRANSPORT_HTTP_DIGEST_H
#define TRANSPORT_HTTP_DIGEST_H

#include <stddef.h>
#include <stdint.h>

#define BP_SHA1_BYTES 20

/* The room for the base64 of `size` bytes and a NUL. */
#define BP_BASE64_SIZE(size) (((size) + 2) / 3 * 4 + 1)

void bp_sha1(const void *bytes, size_t size, uint8_t digest[BP_SHA1_BYTES]);
void bp_base64(const void *bytes, size_t size, char *text);

#endif
