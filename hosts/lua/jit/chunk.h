/* One loaded chunk with probes, apart from any state: how it is made, named and registered. */
#ifndef HOSTS_LUA_JIT_CHUNK_H
#define HOSTS_LUA_JIT_CHUNK_H

#include "jit/layout.h"
#include "jit/rewrite.h"

typedef struct {
    struct bplj_chunk *chunk;
    bp_function *handle;
    uint64_t *counters;
    bplj_prototype *prototype;
    bplj_probes probes; /* none if it could take none */
    bp_counts counts;   /* what is awake */
} bplj_function;

typedef struct bplj_chunk {
    struct bplj_chunk *next, **link;
    bp_buffer original;
    bplj_dump dump;           /* of the original */
    bplj_function *functions; /* in the dump's order */
    uint32_t element_count;
    const uint64_t *elements; /* the array of the table that the probes count in */
} bplj_chunk;

/* Takes the dump of a chunk, registers its functions, and writes the dump with probes. NULL if that
 * is impossible. */
bplj_chunk *bplj_chunk_create(bp_vm *vm, bp_buffer *original, bp_buffer *probed);

/* Finds the loaded code of each function. False if it is not what was written. */
bool bplj_chunk_bind(bplj_chunk *chunk, bplj_prototype *outermost);

/* Adds what the probes have counted since the last time. Any thread, one at a time. */
void bplj_chunk_gather(bplj_chunk *chunk);

/* Wakes the probes that the sessions want, and no others. Returns whether any changed. */
bool bplj_chunk_switch(bplj_chunk *chunk);

void bplj_chunk_destroy(bplj_chunk *chunk);

#endif
