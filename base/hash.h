#ifndef BASE_HASH_H
#define BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

/* 64-bit FNV-1a. Traces store it, so it never changes. Start with `previous` 0. */
uint64_t bp_fingerprint(uint64_t previous, const void *bytes, size_t size);

/* Fast hashes for tables in memory; never store them. */
uint64_t bp_hash_bytes(const void *bytes, size_t size);

static inline uint64_t bp_hash_number(uint64_t value)
{
    value = (value ^ (value >> 32)) * 0x9E3779B97F4A7C15U;
    return value ^ (value >> 29);
}

#endif
