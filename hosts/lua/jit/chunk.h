/* One loaded chunk with probes, apart from any state: how it is made, named and registered. */
#ifndef HOSTS_LUA_JIT_CHUNK_H
#define HOSTS_LUA_JIT_CHUNK_H

#include <pthread.h>

#include "jit/layout.h"
#include "jit/rewrite.h"

typedef enum { BPLJ_SLEEPS, BPLJ_COVERS, BPLJ_COUNTS_CALLS, BPLJ_COUNTS_BLOCKS } bplj_mode;

typedef struct {
    struct bplj_chunk *chunk;
    bp_function *handle;
    size_t block_count;
    bplj_counters counters;
    uint64_t *values; /* of the counters */
    bplj_prototype *prototype;
    bplj_probes probes; /* none if it could take none */
    uint32_t first_element;
    bplj_mode mode;
    bool has_fired; /* a covering probe */
} bplj_function;

typedef struct bplj_chunk {
    struct bplj_chunk *next, **link;
    bp_buffer original;
    bplj_dump dump;           /* of the original */
    bplj_function *functions; /* in the dump's order */
    pthread_mutex_t *lock;    /* against gathering; the provider is not called under it */
    uint32_t element_count;
    uint64_t *elements; /* the array of the table that the probes count in */
} bplj_chunk;

/* Takes the dump of a chunk, registers its functions, and writes the dump with probes. NULL if that
 * is impossible. */
bplj_chunk *bplj_chunk_create(bp_vm *vm, bp_buffer *original, bp_buffer *probed);

/* Finds the loaded code of each function. False if it is not what was written. */
bool bplj_chunk_bind(bplj_chunk *chunk, bplj_prototype *outermost);

void bplj_chunk_destroy(bplj_chunk *chunk);

static inline const bplj_dumped *bplj_original_of(const bplj_function *function)
{
    return &function->chunk->dump.functions.items[function - function->chunk->functions];
}

#endif
