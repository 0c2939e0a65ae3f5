#include "base/hash.h"

#include "base/cursor.h"

#define FNV_OFFSET_BASIS 0xCBF29CE484222325U

uint64_t bp_fingerprint(uint64_t previous, const void *bytes, size_t size)
{
    uint64_t hash = previous ? previous : FNV_OFFSET_BASIS;
#pragma GCC unroll 8
    for (size_t index = 0; index < size; index++)
        hash = (hash ^ ((const uint8_t *)bytes)[index]) * BP_FINGERPRINT_PRIME;
    return hash;
}

uint64_t bp_hash_bytes(const void *bytes, size_t size)
{
    return bp_hash_bytes_from(0, bytes, size);
}

/* Address space randomisation is its source, which costs no system call and cannot fail. */
uint64_t bp_hash_secret(void)
{
    static const char anchor;
    return bp_hash_number((uintptr_t)&anchor);
}

uint64_t bp_hash_bytes_from(uint64_t seed, const void *bytes, size_t size)
{
    bp_cursor cursor = bp_cursor_over(bytes, size);
    uint64_t hash = seed + size;
    while (cursor.left >= 8)
        hash = bp_hash_number(hash + bp_cursor_u64(&cursor));
    return bp_hash_number(bp_hash_number(hash + bp_cursor_number(&cursor, cursor.left)));
}
