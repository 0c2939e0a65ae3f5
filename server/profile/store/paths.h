/* Numbers the distinct paths. A *path* is the spots of a stack, innermost first, as varints.
 *
 * A trace of rare stacks has little else, so this takes half the memory of a bp_intern, and finds
 * a path with two looks at memory. A zeroed table is empty. */
#ifndef SERVER_PROFILE_STORE_PATHS_H
#define SERVER_PROFILE_STORE_PATHS_H

#include "base/buffer.h"
#include "base/cursor.h"
#include "server/profile/profile.h"

typedef struct {
    uint32_t hash;
    uint32_t end; /* 0 if the slot is free */
} path_slot;

typedef struct {
    bp_buffer bytes;      /* each path's, and then its number */
    profile_indexes ends; /* in `bytes`, of each path's number */
    path_slot *slots;
    size_t slot_count;
} path_table;

void paths_fini(path_table *table);

/* Frees what only adding needs. */
void paths_end(path_table *table);

uint32_t paths_hash(bp_cursor spots);

/* The path is new if its number is the count so far. */
uint32_t paths_add(path_table *table, bp_cursor spots, uint32_t hash);

/* Start to bring what adding will look at into the processor's cache: first one, later the other.
 */
void paths_fetch_slot(const path_table *table, uint32_t hash);
void paths_fetch_bytes(const path_table *table, uint32_t hash, size_t size);

static inline bp_cursor paths_spots(const path_table *table, uint32_t path)
{
    uint32_t start = path > 0 ? table->ends.items[path - 1] : 0;
    return bp_cursor_over(table->bytes.bytes + start,
                          table->ends.items[path] - sizeof path - start);
}

#endif
