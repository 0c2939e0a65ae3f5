#include "base/map.h"

#include <string.h>

#include "base/hash.h"

enum { SUSPICIOUS_RUN = 256 };

void bp_map_fini(bp_map *map)
{
    bp_free(map->allocator, map->entries);
    *map = (bp_map){.allocator = map->allocator};
}

void bp_map_clear(bp_map *map)
{
    if (map->count > 0)
        memset(map->entries, 0, map->capacity * sizeof *map->entries);
    map->count = 0;
}

static size_t home_of(const bp_map *map, uint64_t key)
{
    return (size_t)bp_hash_number(bp_hash_number(key ^ map->seed)) & (map->capacity - 1);
}

/* The key's entry, or the free one where it would go. */
static inline bp_map_entry *probe(const bp_map *map, uint64_t key)
{
    size_t index = home_of(map, key);
    while (map->entries[index].used && map->entries[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->entries[index];
}

static bool rebuild(bp_map *map, size_t capacity, uint64_t seed)
{
    bp_map grown = {NULL, map->count, capacity, seed, map->allocator};
    if (capacity <= SIZE_MAX / sizeof *grown.entries)
        grown.entries = bp_allocate(map->allocator, capacity * sizeof *grown.entries);
    if (!grown.entries)
        return false;
    size_t position = 0;
    for (const bp_map_entry *entry; (entry = bp_map_next(map, &position));)
        *probe(&grown, entry->key) = *entry;
    bp_free(map->allocator, map->entries);
    *map = grown;
    return true;
}

/* How many used entries lie next to this free one, counted up to the suspicious length. */
static size_t run_through(const bp_map *map, const bp_map_entry *entry)
{
    size_t mask = map->capacity - 1;
    size_t index = (size_t)(entry - map->entries);
    size_t before = 0;
    size_t after = 0;
    while (before < SUSPICIOUS_RUN && map->entries[(index - before - 1) & mask].used)
        before++;
    while (after < SUSPICIOUS_RUN && map->entries[(index + after + 1) & mask].used)
        after++;
    return before + after;
}

uint64_t *bp_map_find(const bp_map *map, uint64_t key)
{
    if (map->count == 0)
        return NULL;
    bp_map_entry *entry = probe(map, key);
    return entry->used ? &entry->value : NULL;
}

uint64_t *bp_map_insert(bp_map *map, uint64_t key)
{
    bp_map_entry *entry = map->capacity > 0 ? probe(map, key) : NULL;
    if (entry && entry->used)
        return &entry->value;
    if (!entry || map->count >= map->capacity / 4 * 3) {
        if (!rebuild(map, map->capacity ? map->capacity * 2 : 8, map->seed))
            return NULL;
        entry = probe(map, key);
    }
    if (map->seed == 0 && map->count >= SUSPICIOUS_RUN &&
        run_through(map, entry) >= SUSPICIOUS_RUN && rebuild(map, map->capacity, bp_hash_secret()))
        entry = probe(map, key);
    *entry = (bp_map_entry){.key = key, .used = true};
    map->count++;
    return &entry->value;
}

void bp_map_remove(bp_map *map, uint64_t key)
{
    if (!bp_map_find(map, key))
        return;
    /* Later entries of the run move back into the hole, unless that is before their home. */
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(probe(map, key) - map->entries);
    for (size_t next = (hole + 1) & mask; map->entries[next].used; next = (next + 1) & mask) {
        size_t home = home_of(map, map->entries[next].key);
        if (((next - home) & mask) >= ((next - hole) & mask)) {
            map->entries[hole] = map->entries[next];
            hole = next;
        }
    }
    map->entries[hole].used = false;
    map->count--;
}

bp_map_entry *bp_map_next(const bp_map *map, size_t *position)
{
    while (*position < map->capacity) {
        bp_map_entry *entry = &map->entries[(*position)++];
        if (entry->used)
            return entry;
    }
    return NULL;
}

static void *as_pointer(uint64_t value)
{
    return (void *)(uintptr_t)value;
}

void *bp_map_find_pointer(const bp_map *map, uint64_t key)
{
    const uint64_t *value = bp_map_find(map, key);
    return value ? as_pointer(*value) : NULL;
}

bool bp_map_put_pointer(bp_map *map, uint64_t key, void *pointer)
{
    uint64_t *value = bp_map_insert(map, key);
    if (value)
        *value = (uintptr_t)pointer;
    return value != NULL;
}

void *bp_map_entry_pointer(const bp_map_entry *entry)
{
    return as_pointer(entry->value);
}
