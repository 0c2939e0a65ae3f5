#include "server/profile/store/paths.h"

#include "base/hash.h"
#include "server/profile/store/allowance.h"

#define CACHE_LINE_BYTES 64
#define MOST_BYTES (UINT32_C(3) << 30)

void paths_end(path_table *table)
{
    bp_free(NULL, table->slots);
    table->slots = NULL;
    table->slot_count = 0;
}

void paths_fini(path_table *table)
{
    paths_end(table);
    bp_buffer_fini(&table->bytes);
    bp_array_fini(&table->ends);
}

void paths_pack(bp_buffer *packed, const uint32_t *spots, uint32_t depth)
{
    uint32_t bits = 0;
    for (uint32_t level = 0; level < depth; level++)
        bits |= spots[level];
    unsigned shift = (bits > UINT8_MAX) + (bits > UINT16_MAX);
    if (!bp_buffer_reserve(packed, 1 + depth * sizeof *spots))
        return;
    uint8_t *next = packed->bytes + packed->size;
    *next++ = (uint8_t)shift;
    for (uint32_t level = 0; level < depth; level++, next += 1 << shift)
        memcpy(next, &spots[level], sizeof *spots);
    packed->size = (size_t)(next - packed->bytes);
}

uint32_t paths_hash(bp_cursor packed)
{
    return (uint32_t)bp_hash_bytes_from(bp_hash_secret(), packed.next, packed.left);
}

static path_slot *slot_at(const path_table *table, size_t place)
{
    return &table->slots[place & (table->slot_count - 1)];
}

void paths_fetch_slot(const path_table *table, uint32_t hash)
{
    if (table->slots)
        __builtin_prefetch(slot_at(table, hash));
}

void paths_fetch_bytes(const path_table *table, uint32_t hash, size_t size)
{
    for (size_t place = hash; table->slots && slot_at(table, place)->end != 0; place++) {
        const path_slot *slot = slot_at(table, place);
        for (size_t back = 1;
             slot->hash == hash && back < size + CACHE_LINE_BYTES && back <= slot->end;
             back += CACHE_LINE_BYTES)
            __builtin_prefetch(table->bytes.bytes + slot->end - back);
    }
}

static void grow(path_table *table)
{
    path_slot *old = table->slots;
    size_t old_count = table->slot_count;
    table->slot_count = old_count > 0 ? 2 * old_count : 16;
    table->slots = bp_allocate(NULL, table->slot_count * sizeof *table->slots);
    for (size_t index = 0; index < old_count; index++) {
        size_t place = old[index].hash;
        while (old[index].end != 0 && slot_at(table, place)->end != 0)
            place++;
        if (old[index].end != 0)
            *slot_at(table, place) = old[index];
    }
    bp_free(NULL, old);
}

/* PROFILE_NONE unless the slot holds this path. */
static uint32_t path_in(const path_table *table, path_slot slot, bp_cursor packed)
{
    uint32_t path = 0;
    memcpy(&path, table->bytes.bytes + slot.end - sizeof path, sizeof path);
    bp_cursor known = paths_packed(table, path);
    bool is_same = known.left == packed.left && memcmp(known.next, packed.next, packed.left) == 0;
    return is_same ? path : PROFILE_NONE;
}

uint32_t paths_add(path_table *table, bp_cursor packed, uint32_t hash)
{
    if (table->ends.count >= table->slot_count / 4 * 3)
        grow(table);
    path_slot *slot = NULL;
    for (size_t place = hash; (slot = slot_at(table, place))->end != 0; place++) {
        uint32_t path = slot->hash == hash ? path_in(table, *slot, packed) : PROFILE_NONE;
        if (path != PROFILE_NONE)
            return path;
    }
    uint32_t path = (uint32_t)table->ends.count;
    bp_buffer_put(&table->bytes, packed.next, packed.left);
    bp_buffer_put_u32(&table->bytes, path);
    *slot = (path_slot){hash, *bp_array_push(&table->ends) = (uint32_t)table->bytes.size};
    if (table->bytes.size > MOST_BYTES)
        allowance_exhaust();
    return path;
}
