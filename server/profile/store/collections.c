#include "server/profile/store/collections.h"

enum { GC_START = 1, GC_END = 2, MOVED_RANGES = 22, GENERATION_RANGE = 23 };
enum { TYPE_BACKGROUND = 1 };
enum { OLDEST_GENERATION = 2 }; /* the heaps of large and pinned objects have higher numbers */

void collections_fini(garbage_collections *collections)
{
    garbage_collection *both[] = {&collections->blocking, &collections->background};
    for (size_t index = 0; index < BP_COUNT_OF(both); index++) {
        bp_array_fini(&both[index]->condemned);
        bp_array_fini(&both[index]->fates);
    }
}

static void start(garbage_collections *collections, bp_cursor payload)
{
    uint32_t number = bp_cursor_u32(&payload);
    uint32_t depth = bp_cursor_u32(&payload);
    bp_cursor_u32(&payload); /* the reason */
    garbage_collection *self = bp_cursor_u32(&payload) == TYPE_BACKGROUND ? &collections->background
                                                                          : &collections->blocking;
    self->is_open = true;
    self->has_candidates = false;
    self->number = number;
    self->depth = depth;
    self->condemned.count = self->fates.count = 0;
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
        *bp_array_push(&self->condemned) = (condemned_range){
            first, first + (generation == 0 && reserved > used ? reserved : used)};
}

static int compare_starts(const void *left, const void *right)
{
    return BP_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Both kinds of item start with an address. Gives how many are below this one. */
static size_t count_below(const void *items, size_t count, uint64_t address)
{
    _Static_assert(sizeof(condemned_range) == sizeof(object_fate), "they are searched alike");
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (((const uint64_t *)items)[2 * middle] < address)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static void list_candidates(garbage_collection *self, const bp_map *objects)
{
    if (self->has_candidates)
        return;
    self->has_candidates = true;
    bp_array_sort(&self->condemned, compare_starts);
    const condemned_range *ranges = self->condemned.items;
    const bp_map_entry *entry = NULL;
    for (size_t position = 0;
         self->condemned.count > 0 && (entry = bp_map_next(objects, &position));) {
        size_t before = count_below(ranges, self->condemned.count, entry->key + 1);
        if (before > 0 && entry->key < ranges[before - 1].end)
            bp_array_push(&self->fates)->address = entry->key;
    }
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
        object_fate *fates = self->fates.items;
        for (size_t index = count_below(fates, self->fates.count, from);
             index < self->fates.count && fates[index].address - from < size &&
             !fates[index].new_address;
             index++)
            fates[index].new_address = to + (fates[index].address - from);
    }
}

/* A blocking collection may have no survivors, but a background one that lists none told nothing.
 */
static const garbage_collection *end(garbage_collections *collections, uint32_t number,
                                     const bp_map *objects)
{
    garbage_collection *self = collections->background.number == number ? &collections->background
                                                                        : &collections->blocking;
    if (!self->is_open || self->number != number)
        return NULL;
    self->is_open = false;
    if (self == &collections->blocking)
        list_candidates(self, objects);
    return self;
}

const garbage_collection *collections_follow(garbage_collections *collections, uint32_t event_id,
                                             bp_cursor payload, uint32_t pointer_size,
                                             const bp_map *objects)
{
    bool is_background = !collections->blocking.is_open;
    garbage_collection *current = is_background ? &collections->background : &collections->blocking;
    if (event_id == GC_END)
        return end(collections, bp_cursor_u32(&payload), objects);
    if (event_id == GC_START) {
        start(collections, payload);
    } else if (current->is_open && event_id == GENERATION_RANGE) {
        add_generation(current, is_background, payload, pointer_size);
    } else if (current->is_open) {
        list_candidates(current, objects);
        add_survivors(current, event_id == MOVED_RANGES, payload, pointer_size);
    }
    return NULL;
}
