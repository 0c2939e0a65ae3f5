#include "server/profile/store/paths.h"

#include "base/hash.h"
#include "server/profile/store/allowance.h"

#define MOST_BYTES (UINT32_C(3) << 30)

void paths_rest(path_table *table)
{
    bp_free(NULL, table->slots);
    table->slots = NULL;
    table->slot_count = 0;
}

void paths_fini(path_table *table)
{
    paths_rest(table);
    bp_buffer_fini(&table->bytes);
    bp_array_fini(&table->ends);
}

static uint32_t hash_of(const void *bytes, size_t size)
{
    return (uint32_t)bp_hash_bytes_from(bp_hash_secret(), bytes, size);
}

/* Hashing the paths again, in order, is as fast as moving the slots, and needs no second table. */
static void grow(path_table *table)
{
    size_t count = 16;
    while (count / 4 * 3 <= table->ends.count)
        count *= 2;
    paths_rest(table);
    table->slots = bp_allocate(NULL, count * sizeof *table->slots);
    table->slot_count = count;
    for (uint32_t path = 0; path < table->ends.count; path++) {
        bp_cursor spots = paths_spots(table, path);
        uint32_t hash = hash_of(spots.next, spots.left);
        size_t place = hash;
        while (table->slots[place & (count - 1)].end != 0)
            place++;
        table->slots[place & (count - 1)] = (path_slot){hash, table->ends.items[path]};
    }
}

/* PROFILE_NONE unless the slot holds these spots. */
static uint32_t path_in(const path_table *table, path_slot slot, const bp_buffer *spots)
{
    uint32_t path = 0;
    memcpy(&path, table->bytes.bytes + slot.end - sizeof path, sizeof path);
    bp_cursor known = paths_spots(table, path);
    bool is_same = known.left == spots->size &&
                   (spots->size == 0 || memcmp(known.next, spots->bytes, spots->size) == 0);
    return is_same ? path : PROFILE_NONE;
}

uint32_t paths_add(path_table *table, const bp_buffer *spots)
{
    if (table->ends.count >= table->slot_count / 4 * 3)
        grow(table);
    uint32_t hash = hash_of(spots->bytes, spots->size);
    path_slot *slot = NULL;
    for (size_t place = hash; (slot = &table->slots[place & (table->slot_count - 1)])->end != 0;
         place++) {
        uint32_t path = slot->hash == hash ? path_in(table, *slot, spots) : PROFILE_NONE;
        if (path != PROFILE_NONE)
            return path;
    }
    uint32_t path = (uint32_t)table->ends.count;
    bp_buffer_put(&table->bytes, spots->bytes, spots->size);
    bp_buffer_put_u32(&table->bytes, path);
    *slot = (path_slot){hash, *bp_array_push(&table->ends) = (uint32_t)table->bytes.size};
    if (table->bytes.size > MOST_BYTES)
        allowance_exhaust();
    return path;
}
