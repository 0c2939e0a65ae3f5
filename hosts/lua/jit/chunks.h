/* A state's chunks with probes.
 *
 * Each closure of a chunk holds the table that its probes count in. That table holds the chunk's
 * code and a userdata, whose finalizer takes the last counts. So a chunk goes when the program is
 * done with it, and its memory can be read until then. */
#ifndef HOSTS_LUA_JIT_CHUNKS_H
#define HOSTS_LUA_JIT_CHUNKS_H

#include <pthread.h>

#include "base/map.h"
#include "jit/chunk.h"

typedef struct {
    pthread_mutex_t lock; /* against gathering; the provider is not called under it */
    bplj_chunk *first;
    bp_map functions; /* bplj_function by the address of its prototype */
    bool is_counting;
    bool misses_errors; /* so that no count is exact */
    bool is_loading;
    bool is_released;
} bplj_chunks;

void bplj_chunks_init(bplj_chunks *chunks);

/* Takes the last counts, and lets go of the VM. */
void bplj_chunks_release(bplj_chunks *chunks);
void bplj_chunks_fini(bplj_chunks *chunks);

/* Replaces the Lua function on top, which has just been loaded, with one that has probes. It leaves
 * alone one that cannot take them, and raises no error. */
void bplj_chunks_add_probes(bplj_chunks *chunks, bp_vm *vm, lua_State *L);

/* NULL unless the value is a function that was rewritten. */
const bplj_function *bplj_chunks_find(const bplj_chunks *chunks, lua_State *L, int index);

/* With the offset at which the line starts. NULL unless the prototype was rewritten. */
bp_function *bplj_chunks_find_line(const bplj_chunks *chunks, const bplj_prototype *prototype,
                                   int line, uint32_t *offset);

/* Writes the dump that the value would have without probes. False if it has none. */
bool bplj_chunks_put_original(const bplj_chunks *chunks, lua_State *L, int index, bp_buffer *dump);

/* Returns whether any probe changed, so that compiled code must go. */
bool bplj_chunks_switch(bplj_chunks *chunks);
void bplj_chunks_mark_approximate(bplj_chunks *chunks);

/* Tells the provider of the thread's frames, which run or wait for a call. */
void bplj_chunks_tell_frames(const bplj_chunks *chunks, lua_State *thread);

/* Tells it of a frame that an error ends. The prototype may be NULL, or have no probes. */
void bplj_chunks_tell_error(const bplj_chunks *chunks, const bplj_prototype *prototype,
                            const uint32_t *next_instruction);

/* Any thread. */
void bplj_chunks_gather(bplj_chunks *chunks);

#endif
