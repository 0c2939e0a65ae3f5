#ifndef BASE_HASH_H
#define BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

#define BP_FINGERPRINT_PRIME UINT64_C(0x100000001B3)

/* 64-bit FNV-1a. Traces store it, so it never changes. Start with `previous` 0. */
uint64_t bp_fingerprint(uint64_t previous, const void *bytes, size_t size);

/* Fast hashes, which may change with the release. */
uint64_t bp_hash_bytes(const void *bytes, size_t size);
uint64_t bp_hash_bytes_from(uint64_t seed, const void *bytes, size_t size);

/* A seed that the author of an input cannot know, and so cannot make keys collide under. It is
 * not 0, and stays the same within a process. */
uint64_t bp_hash_secret(void);

static inline uint64_t bp_hash_number(uint64_t value)
{
    value = (value ^ (value >> 32)) * 0x9E3779B97F4A7C15U;
    return value ^ (value >> 29);
}

#endif
