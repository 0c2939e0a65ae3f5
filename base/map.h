/* A hash map from 64-bit keys to 64-bit values. A zeroed map is empty and uses the default
 * allocator. Value pointers hold until the next insertion or removal. */
#ifndef BASE_MAP_H
#define BASE_MAP_H

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

typedef struct {
    uint64_t key;
    uint64_t value;
    bool used;
} bp_map_entry;

typedef struct {
    bp_map_entry *entries;
    size_t count;
    size_t capacity;
    uint64_t seed; /* 0, which keeps the order repeatable, until keys pile up as if by design */
    const bp_allocator *allocator;
} bp_map;

void bp_map_fini(bp_map *map);
void bp_map_clear(bp_map *map);

/* NULL if the key is absent. */
uint64_t *bp_map_find(const bp_map *map, uint64_t key);

/* Finds the key's value, adding a 0 if it is absent. NULL if memory ran out. */
uint64_t *bp_map_insert(bp_map *map, uint64_t key);

void bp_map_remove(bp_map *map, uint64_t key);

/* Visits the entries in no particular order: start `position` at 0; NULL ends it. */
bp_map_entry *bp_map_next(const bp_map *map, size_t *position);

/* For maps whose values are pointers. */
void *bp_map_find_pointer(const bp_map *map, uint64_t key);
bool bp_map_put_pointer(bp_map *map, uint64_t key, void *pointer);
void *bp_map_entry_pointer(const bp_map_entry *entry);

#endif
