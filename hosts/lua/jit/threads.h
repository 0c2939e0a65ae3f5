/* Knows a state's coroutines while it counts, and sees each that dies before anything of it is
 * freed.
 *
 * LuaJIT tells of neither, so this stands before its allocator. A new coroutine shows by the size
 * of its stack. The first block that is freed after marking shows that the dead are known, and
 * whole.
 */
#ifndef HOSTS_LUA_JIT_THREADS_H
#define HOSTS_LUA_JIT_THREADS_H

#include <stdatomic.h>
#include <stddef.h>

#include "jit/frames.h"

typedef struct bplj_threads bplj_threads;

typedef struct {
    bplj_frame_visitor *visit_dead; /* gets the frames of those that die, inside the allocator */
    void *user;
    atomic_bool *has_lost_frames; /* set when any may have gone, or been reset, unseen */
} bplj_threads_options;

/* Call this from a C function; it may raise an error. NULL if this build is laid out in another
 * way, or memory ran out. */
bplj_threads *bplj_threads_create(lua_State *L, lua_State *main_thread,
                                  const bplj_threads_options *options);

/* These two accept NULL. */
void bplj_threads_destroy(bplj_threads *threads);
void bplj_threads_watch(bplj_threads *threads, bool is_wanted);

/* Any thread. The main one is not counted. */
size_t bplj_threads_count(const bplj_threads *threads);

/* All that live, or their frames. Only the main one is known while they are not watched. */
typedef void bplj_thread_visitor(void *user, const bplj_thread *thread);
void bplj_threads_visit(bplj_threads *threads, bplj_thread_visitor *visit, void *user);
void bplj_threads_visit_frames(bplj_threads *threads, bplj_frame_visitor *visit, void *user);

/* Whether lua_close() has begun. */
bool bplj_threads_are_closing(const bplj_threads *threads);

#endif
