/* Walks a thread's frames by their links, which tell each one's instruction and not only its line.
 */
#ifndef HOSTS_LUA_JIT_FRAMES_H
#define HOSTS_LUA_JIT_FRAMES_H

#include "jit/layout.h"

typedef struct {
    const bplj_thread *thread;
    const uint64_t *link; /* the slot that leads to the caller; the function is before it */
    const uint32_t *next_instruction;
    const bplj_c_frame *c_frame;
} bplj_frame;

typedef void bplj_frame_visitor(void *user, const bplj_frame *frame);

/* The thread must not be in compiled code. */
bplj_frame bplj_top_frame(const bplj_thread *thread);

/* An error or a hook can leave a frame that has the thread in its place. */
const bplj_closure *bplj_frame_closure(const bplj_frame *frame);

/* NULL unless it runs a Lua function. */
const bplj_prototype *bplj_frame_prototype(const bplj_frame *frame);

/* Of the instruction that it has begun. Beyond the code if there is none. */
uint64_t bplj_frame_offset(const bplj_frame *frame, const bplj_prototype *prototype);

/* All that are yet to go on: none in a coroutine that has failed. */
void bplj_visit_frames(const bplj_thread *thread, bplj_frame_visitor *visit, void *user);

/* From `frame` outwards, those that an error in it ends. */
void bplj_visit_ended_frames(bplj_frame frame, bplj_frame_visitor *visit, void *user);

#endif
