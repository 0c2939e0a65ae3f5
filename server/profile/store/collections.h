/* Follows .NET's garbage collections, which say where each generation lies and which ranges of it
 * survived or moved, to tell what became of the sampled objects. */
#ifndef SERVER_PROFILE_STORE_COLLECTIONS_H
#define SERVER_PROFILE_STORE_COLLECTIONS_H

#include "base/array.h"
#include "base/cursor.h"
#include "base/map.h"

typedef struct {
    uint64_t start;
    uint64_t end;
    bool is_young;
} address_range;

typedef BP_ARRAY(address_range) address_ranges;

typedef struct {
    uint64_t address;
    uint64_t new_address; /* 0 if it died */
} object_fate;

typedef struct {
    bool is_open;
    bool has_candidates;
    bool has_young_survivors;
    uint32_t number;
    uint32_t depth;
    address_ranges condemned;
    address_ranges destinations; /* of what it moved */
    BP_ARRAY(object_fate) fates; /* of the sampled objects in those ranges, by address */
} garbage_collection;

/* Zeroed, it has seen none. A background collection has blocking ones inside it. */
typedef struct {
    garbage_collection blocking;
    garbage_collection background;
} garbage_collections;

void collections_fini(garbage_collections *collections);

/* Takes one of the events in time order. `objects` has the sampled objects' addresses as its keys.
 * Gives the collection that has ended with it, which holds until the next call, or NULL. */
const garbage_collection *collections_follow(garbage_collections *collections, uint32_t event_id,
                                             bp_cursor payload, uint32_t pointer_size,
                                             const bp_map *objects);

#endif
