#include "server/profile/store/il_maps.h"

#include "base/hash.h"

void il_maps_fini(il_maps *maps)
{
    bp_map_fini(&maps->places);
    bp_array_fini(&maps->entries);
}

static uint64_t key_of(il_compilation compilation)
{
    return bp_hash_bytes(&compilation, sizeof compilation);
}

/* A rundown repeats the maps that came live. */
void il_maps_add(il_maps *maps, uint32_t process, bp_decoded_il_map map)
{
    uint64_t key = key_of((il_compilation){process, map.method_id, map.version});
    size_t first = maps->entries.count;
    if (bp_map_find(&maps->places, key) || first > UINT32_MAX - UINT16_MAX)
        return;
    while (map.il_offsets.left > 0) {
        uint32_t il_offset = bp_cursor_u32(&map.il_offsets); /* negative for a prolog or epilog */
        *bp_array_push(&maps->entries) =
            (il_map_entry){bp_cursor_u32(&map.native_offsets),
                           il_offset > INT32_MAX ? IL_OFFSET_UNKNOWN : il_offset};
    }
    *bp_map_insert(&maps->places, key) = (uint64_t)(maps->entries.count - first) << 32 | first;
}

uint32_t il_maps_find(const il_maps *maps, il_compilation compilation, uint64_t native_offset)
{
    const uint64_t *place = bp_map_find(&maps->places, key_of(compilation));
    il_map_entry best = {0, IL_OFFSET_UNKNOWN};
    for (size_t index = 0; place && index < *place >> 32; index++) {
        il_map_entry entry = maps->entries.items[(uint32_t)*place + index];
        if (entry.native_offset <= native_offset && entry.native_offset >= best.native_offset)
            best = entry;
    }
    return best.il_offset;
}
