/* A state's chunks with probes.
 *
 * Each closure of a chunk holds the table that its probes count in. That table holds the chunk's
 * code and a userdata, whose finalizer takes the last counts. So a chunk goes when the program is
 * done with it, and its memory can be read until then. */
#ifndef HOSTS_LUA_JIT_CHUNKS_H
#define HOSTS_LUA_JIT_CHUNKS_H

#include <stdatomic.h>

#include "base/map.h"
#include "jit/counting.h"

typedef struct {
    pthread_mutex_t lock; /* that of each chunk, and of their list */
    bplj_chunk *first;
    bp_map functions; /* bplj_function by the address of its prototype */
    bplj_threads *threads;
    atomic_bool is_counting; /* or covering */
    bool counts_exactly, is_covering;
    atomic_bool has_lost_frames; /* some have ended unseen, and nothing is marked yet */
    bool misses_frames; /* all the time, so that no count is exact; `threads` is NULL then */
    bool is_loading;
    bool is_released;
} bplj_chunks;

void bplj_chunks_init(bplj_chunks *chunks);

/* Before the first chunk. It takes what bplj_threads_create() does. False if that fails. */
bool bplj_chunks_follow_threads(bplj_chunks *chunks, lua_State *L, lua_State *main_thread);
void bplj_chunks_forget_threads(bplj_chunks *chunks);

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
bool bplj_chunks_switch(bplj_chunks *chunks, const bp_probes *probes);
void bplj_chunks_mark_approximate(bplj_chunks *chunks);

/* The VM's tell_frames, for a state that is not in compiled code. */
void bplj_chunks_put_off_frames(bplj_chunks *chunks);

/* For one whose frames are about to be dropped. */
void bplj_chunks_end_thread(bplj_chunks *chunks, const lua_State *thread);

/* For a state that closes. Frames are not followed after that. */
void bplj_chunks_end_all_frames(bplj_chunks *chunks);

/* Visitors of frames of any kind, whose `user` is the bplj_chunks. The first is for one that never
 * goes on, and the second for one of which it is not known how far it came. */
bplj_frame_visitor bplj_chunks_end_frame;
bplj_frame_visitor bplj_chunks_doubt_frame;

/* Any thread. */
void bplj_chunks_gather(bplj_chunks *chunks);

#endif
