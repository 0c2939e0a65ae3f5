/* Numbers distinct byte strings 0, 1, 2... in the order they are first seen, and keeps a copy of
 * each. With an array beside it, it is a map from any key. A zeroed table is empty and uses the
 * default allocator. */
#ifndef BASE_INTERN_H
#define BASE_INTERN_H

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

#define BP_INTERN_NONE UINT32_MAX

typedef struct {
    struct bp_intern_key *keys;
    uint32_t count;
    uint32_t *slots;
    size_t slot_count;
    uint8_t *bytes;
    size_t bytes_size;
    size_t bytes_capacity;
    const bp_allocator *allocator;
} bp_intern;

void bp_intern_fini(bp_intern *table);

/* Gives the key's number, or BP_INTERN_NONE if memory ran out. `added` may be NULL. */
uint32_t bp_intern_add(bp_intern *table, const void *key, size_t size, bool *added);

/* BP_INTERN_NONE if the key is absent. */
uint32_t bp_intern_find(const bp_intern *table, const void *key, size_t size);

/* The copy, aligned to 8 bytes and followed by a NUL; it holds until the next addition. `size`
 * may be NULL. */
const void *bp_intern_key(const bp_intern *table, uint32_t number, size_t *size);

#endif
