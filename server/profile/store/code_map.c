#include "server/profile/store/code_map.h"

#define RECENT_BITS 12

void code_map_fini(code_map *map)
{
    bp_free(NULL, map->recent);
    bp_array_fini(&map->codes);
    bp_array_fini(&map->free_codes);
    bp_array_fini(&map->spots);
}

void address_space_fini(address_space *space)
{
    bp_map_fini(&space->spots);
    range_tree_fini(&space->present);
    range_tree_fini(&space->unnamed);
}

static void bind(code_map *map, uint32_t spot, uint32_t code)
{
    map->spots.items[spot].code = code;
    map->spots.items[spot].earlier_spot = map->codes.items[code].latest_spot;
    map->codes.items[code].latest_spot = spot;
}

__attribute__((noinline)) static uint32_t find_spot(code_map *map, address_space *space,
                                                    uint64_t address)
{
    const uint64_t *known = bp_map_find(&space->spots, address);
    if (known)
        return (uint32_t)*known;
    uint32_t spot = (uint32_t)map->spots.count;
    *bp_array_push(&map->spots) = (code_spot){address, PROFILE_NONE, PROFILE_NONE};
    *bp_map_insert(&space->spots, address) = spot;
    const range_entry *code = range_tree_find(&space->present, address, address);
    if (code)
        bind(map, spot, code->value);
    else
        range_tree_add(&space->unnamed, (range_entry){address, address, spot});
    return spot;
}

static size_t recent_place(uint64_t address)
{
    return (size_t)(address * UINT64_C(0x9E3779B97F4A7C15) >> (64 - RECENT_BITS));
}

void code_map_find_spots(code_map *map, address_space *space, const bp_reader_stack *stack,
                         uint32_t depth, uint32_t *spots)
{
    if (!map->recent)
        map->recent = bp_allocate(NULL, sizeof *map->recent << RECENT_BITS);
    for (uint32_t level = 0; level < depth; level++) {
        uint64_t address = bp_reader_stack_address(stack, level);
        recent_spot *recent = &map->recent[recent_place(address)];
        if (recent->address != address || recent->space != space)
            *recent = (recent_spot){space, address, find_spot(map, space, address)};
        spots[level] = recent->spot;
    }
}

uint32_t code_map_host_spot(code_map *map)
{
    if (map->host_spot == 0) {
        *bp_array_push(&map->spots) = (code_spot){0, CODE_OF_HOST, PROFILE_NONE};
        map->host_spot = (uint32_t)map->spots.count;
    }
    return map->host_spot - 1;
}

static void retire(code_map *map, address_space *space, const range_entry *present)
{
    uint32_t spot = map->codes.items[present->value].latest_spot;
    if (spot == PROFILE_NONE)
        *bp_array_push(&map->free_codes) = present->value;
    else
        map->generation++;
    for (; spot != PROFILE_NONE; spot = map->spots.items[spot].earlier_spot) {
        bp_map_remove(&space->spots, map->spots.items[spot].address);
        map->recent[recent_place(map->spots.items[spot].address)].space = NULL;
    }
    range_tree_remove(&space->present, present);
}

static bool is_same_code(const code_range *known, const code_range *seen)
{
    return known->first == seen->first && known->last == seen->last &&
           known->method_id == seen->method_id &&
           (known->method == seen->method || known->method == PROFILE_NONE ||
            seen->method == PROFILE_NONE);
}

static void place(code_map *map, address_space *space, code_range code)
{
    const range_entry *found = NULL;
    while ((found = range_tree_find(&space->present, code.first, code.last))) {
        if (is_same_code(&map->codes.items[found->value], &code))
            return;
        retire(map, space, found);
    }
    uint32_t index = map->free_codes.count > 0 ? map->free_codes.items[--map->free_codes.count]
                                               : (uint32_t)map->codes.count;
    code.latest_spot = PROFILE_NONE;
    bp_array_fill_to(&map->codes, (size_t)index + 1);
    map->codes.items[index] = code;
    range_tree_add(&space->present, (range_entry){code.first, code.last, index});
    while ((found = range_tree_find(&space->unnamed, code.first, code.last))) {
        bind(map, found->value, index);
        range_tree_remove(&space->unnamed, found);
    }
}

void code_map_see(code_map *map, address_space *space, code_range code, bool unloading)
{
    place(map, space, code);
    const range_entry *present = range_tree_find(&space->present, code.first, code.last);
    if (unloading && present)
        retire(map, space, present);
}

void code_map_drop(code_map *map, address_space *space, uint64_t address, uint64_t method_id)
{
    const range_entry *present = range_tree_find(&space->present, address, address);
    if (present && map->codes.items[present->value].method_id == method_id)
        retire(map, space, present);
}
