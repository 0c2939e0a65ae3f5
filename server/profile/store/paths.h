/* Numbers the distinct paths. A *path* is the spots of a stack, innermost first, packed: each
 * takes as many bytes as the largest needs, and a first byte says how many.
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

/* Appends a path. */
void paths_pack(bp_buffer *packed, const uint32_t *spots, uint32_t depth);

uint32_t paths_hash(bp_cursor packed);

/* The path is new if its number is the count so far. */
uint32_t paths_add(path_table *table, bp_cursor packed, uint32_t hash);

/* Start to bring what adding will look at into the processor's cache: first one, later the other.
 */
void paths_fetch_slot(const path_table *table, uint32_t hash);
void paths_fetch_bytes(const path_table *table, uint32_t hash, size_t size);

static inline bp_cursor paths_packed(const path_table *table, uint32_t path)
{
    uint32_t start = path > 0 ? table->ends.items[path - 1] : 0;
    return bp_cursor_over(table->bytes.bytes + start,
                          table->ends.items[path] - sizeof path - start);
}

/* It holds until a path is added. */
typedef struct {
    const uint8_t *bytes;
    uint32_t depth;
    unsigned shift; /* a spot has 1 << shift bytes */
} path_spots;

static inline path_spots paths_spots(const path_table *table, uint32_t path)
{
    bp_cursor packed = paths_packed(table, path);
    unsigned shift = packed.next[0];
    return (path_spots){packed.next + 1, (uint32_t)(packed.left - 1) >> shift, shift};
}

/* The path's number follows its spots, so there are always four bytes to read. */
static inline uint32_t path_spot(path_spots spots, uint32_t level)
{
    uint32_t wide = 0;
    memcpy(&wide, spots.bytes + ((size_t)level << spots.shift), sizeof wide);
    return wide & (UINT32_MAX >> (32 - (8U << spots.shift)));
}

#endif
