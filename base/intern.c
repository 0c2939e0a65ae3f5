#include "base/intern.h"

#include "base/array.h"
#include "base/hash.h"

struct bp_intern_key {
    size_t offset;
    uint32_t size;
    uint32_t hash;
};

void bp_intern_fini(bp_intern *table)
{
    bp_free(table->allocator, table->keys);
    bp_free(table->allocator, table->slots);
    bp_free(table->allocator, table->bytes);
    *table = (bp_intern){.allocator = table->allocator};
}

static uint32_t hash_of(const void *key, size_t size)
{
    return (uint32_t)bp_hash_bytes_from(bp_hash_secret(), key, size);
}

/* The slot that holds the key's number, or the free one where it would go. */
static uint32_t *probe(const bp_intern *table, const void *key, size_t size, uint32_t hash)
{
    size_t mask = table->slot_count - 1;
    for (size_t index = hash & mask;; index = (index + 1) & mask) {
        uint32_t *slot = &table->slots[index];
        if (*slot == BP_INTERN_NONE)
            return slot;
        const struct bp_intern_key *known = &table->keys[*slot];
        if (known->hash == hash && known->size == size &&
            (size == 0 || memcmp(table->bytes + known->offset, key, size) == 0))
            return slot;
    }
}

/* There are always twice as many slots as there is room for keys. */
static bool grow(bp_intern *table)
{
    size_t slot_count = table->slot_count ? table->slot_count * 2 : 16;
    struct bp_intern_key *keys =
        bp_reallocate(table->allocator, table->keys, slot_count / 2, sizeof *keys);
    if (!keys)
        return false;
    table->keys = keys;
    uint32_t *slots = bp_reallocate(table->allocator, table->slots, slot_count, sizeof *slots);
    if (!slots)
        return false;
    table->slots = memset(slots, 0xFF, slot_count * sizeof *slots);
    table->slot_count = slot_count;
    for (uint32_t number = 0; number < table->count; number++) {
        size_t index = keys[number].hash & (slot_count - 1);
        while (slots[index] != BP_INTERN_NONE)
            index = (index + 1) & (slot_count - 1);
        slots[index] = number;
    }
    return true;
}

static bool store(bp_intern *table, const void *key, size_t size, uint32_t hash)
{
    size_t wanted = table->bytes_size + (size + 8) / 8 * 8;
    if (wanted > table->bytes_capacity &&
        !bp_array_grow(table->allocator, &table->bytes, &table->bytes_capacity, wanted, 1))
        return false;
    if (size > 0)
        memcpy(table->bytes + table->bytes_size, key, size);
    table->bytes[table->bytes_size + size] = 0;
    table->keys[table->count] = (struct bp_intern_key){table->bytes_size, (uint32_t)size, hash};
    table->bytes_size = wanted;
    return true;
}

uint32_t bp_intern_add(bp_intern *table, const void *key, size_t size, bool *added)
{
    if (added)
        *added = false;
    if (table->count >= table->slot_count / 2 && !grow(table))
        return BP_INTERN_NONE;
    uint32_t hash = hash_of(key, size);
    uint32_t *slot = probe(table, key, size, hash);
    if (*slot == BP_INTERN_NONE && store(table, key, size, hash)) {
        *slot = table->count++;
        if (added)
            *added = true;
    }
    return *slot;
}

uint32_t bp_intern_find(const bp_intern *table, const void *key, size_t size)
{
    if (table->count == 0)
        return BP_INTERN_NONE;
    return *probe(table, key, size, hash_of(key, size));
}

const void *bp_intern_key(const bp_intern *table, uint32_t number, size_t *size)
{
    if (size)
        *size = table->keys[number].size;
    return table->bytes + table->keys[number].offset;
}
