#include "server/profile/store/collections.h"

#include "server/profile/sorted.h"

enum { GC_START = 1, GC_END = 2, MOVED_RANGES = 22, GENERATION_RANGE = 23 };
enum { TYPE_BACKGROUND = 1 };
enum { OLDEST_GENERATION = 2 }; /* the heaps of large and pinned objects have higher numbers */

void collections_fini(garbage_collections *collections)
{
    garbage_collection *both[] = {&collections->blocking, &collections->background};
    for (size_t index = 0; index < BP_COUNT_OF(both); index++) {
        bp_array_fini(&both[index]->condemned);
        bp_array_fini(&both[index]->destinations);
        bp_array_fini(&both[index]->fates);
    }
}

static void open_collection(garbage_collection *self, uint32_t number, uint32_t depth)
{
    self->is_open = true;
    self->has_candidates = self->has_young_survivors = false;
    self->number = number;
    self->depth = depth;
    self->condemned.count = self->destinations.count = self->fates.count = 0;
}

/* One that is announced as a background one blocks after all if .NET has no thread for it yet. So
 * it is followed both ways, until another starts inside it or its survivors tell. */
static void start(garbage_collections *collections, bp_cursor payload)
{
    uint32_t number = bp_cursor_u32(&payload);
    uint32_t depth = bp_cursor_u32(&payload);
    bp_cursor_u32(&payload); /* the reason */
    open_collection(&collections->blocking, number, depth);
    if (bp_cursor_u32(&payload) == TYPE_BACKGROUND)
        open_collection(&collections->background, number, depth);
}

/* The generations are listed before the survivors, and again after them. A background collection
 * frees nothing young, and the rest of a young generation's room may be in use unreported. */
static void add_generation(garbage_collection *self, bool is_background, bp_cursor payload,
                           uint32_t pointer_size)
{
    uint8_t generation = bp_cursor_u8(&payload);
    uint64_t first = bp_cursor_number(&payload, pointer_size);
    uint64_t used = bp_cursor_u64(&payload);
    uint64_t reserved = bp_cursor_u64(&payload);
    bool is_condemned = is_background
                            ? generation >= OLDEST_GENERATION
                            : generation <= self->depth || self->depth >= OLDEST_GENERATION;
    if (is_condemned && !self->has_candidates)
        *bp_array_push(&self->condemned) =
            (address_range){first, first + (generation == 0 && reserved > used ? reserved : used),
                            generation < OLDEST_GENERATION};
}

/* Both kinds of item start with an address. */
static int compare_starts(const void *left, const void *right)
{
    return BP_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* NULL if none of the sorted ranges has it. */
static const address_range *range_of(const address_ranges *all, uint64_t address)
{
    const address_range *ranges = all->items;
    size_t before = sorted_count_below(all, start, address + 1);
    return before > 0 && address < ranges[before - 1].end ? &ranges[before - 1] : NULL;
}

static void list_candidates(garbage_collection *self, const bp_map *objects)
{
    if (self->has_candidates)
        return;
    self->has_candidates = true;
    bp_array_sort(&self->condemned, compare_starts);
    const bp_map_entry *entry = NULL;
    for (size_t position = 0;
         self->condemned.count > 0 && (entry = bp_map_next(objects, &position));)
        if (range_of(&self->condemned, entry->key))
            bp_array_push(&self->fates)->address = entry->key;
    bp_array_sort(&self->fates, compare_starts);
}

static void add_survivors(garbage_collection *self, bool have_moved, bp_cursor payload,
                          uint32_t pointer_size)
{
    bp_cursor_u32(&payload); /* the event's index */
    uint32_t count = bp_cursor_u32(&payload);
    for (bp_cursor_u16(&payload); count > 0 && !payload.failed; count--) {
        uint64_t from = bp_cursor_number(&payload, pointer_size);
        uint64_t to = have_moved ? bp_cursor_number(&payload, pointer_size) : from;
        uint64_t size = bp_cursor_u64(&payload);
        if (to != from)
            *bp_array_push(&self->destinations) = (address_range){to, to + size, false};
        self->has_young_survivors =
            self->has_young_survivors ||
            (range_of(&self->condemned, from) && range_of(&self->condemned, from)->is_young);
        object_fate *fates = self->fates.items;
        for (size_t index = sorted_count_below(&self->fates, address, from);
             index < self->fates.count && fates[index].address - from < size &&
             !fates[index].new_address;
             index++)
            fates[index].new_address = to + (fates[index].address - from);
    }
}

/* A background collection lists its survivors only at its end. By then, those inside it have moved
 * young objects into the room that it freed, and the dead ones there would pass for survivors. */
static void add_overwritten(garbage_collection *self, const bp_map *objects)
{
    bp_array_sort(&self->destinations, compare_starts);
    const bp_map_entry *entry = NULL;
    for (size_t position = 0; (entry = bp_map_next(objects, &position));)
        if (range_of(&self->destinations, entry->key) && !range_of(&self->condemned, entry->key))
            bp_array_push(&self->fates)->address = entry->key;
}

/* A blocking collection may have no survivors, but a background one that lists none told nothing.
 */
static const garbage_collection *end(garbage_collections *collections, uint32_t number,
                                     const bp_map *objects)
{
    garbage_collection *blocking = &collections->blocking;
    garbage_collection *background = &collections->background;
    bool ends_blocking = blocking->is_open && blocking->number == number;
    bool ends_background = background->is_open && background->number == number;
    blocking->is_open &= !ends_blocking;
    background->is_open &= !ends_background;
    if (!ends_blocking || (ends_background && !blocking->has_young_survivors))
        return ends_background ? background : NULL;
    list_candidates(blocking, objects);
    if (background->is_open)
        add_overwritten(blocking, objects);
    return blocking;
}

const garbage_collection *collections_follow(garbage_collections *collections, uint32_t event_id,
                                             bp_cursor payload, uint32_t pointer_size,
                                             const bp_map *objects)
{
    if (event_id == GC_END)
        return end(collections, bp_cursor_u32(&payload), objects);
    if (event_id == GC_START) {
        start(collections, payload);
        return NULL;
    }
    garbage_collection *both[] = {&collections->blocking, &collections->background};
    bool is_nested = both[0]->is_open && both[0]->number != both[1]->number;
    for (size_t index = 0; index < (is_nested ? 1 : 2); index++) {
        if (both[index]->is_open && event_id == GENERATION_RANGE) {
            add_generation(both[index], index == 1, payload, pointer_size);
        } else if (both[index]->is_open) {
            list_candidates(both[index], objects);
            add_survivors(both[index], event_id == MOVED_RANGES, payload, pointer_size);
        }
    }
    return NULL;
}
