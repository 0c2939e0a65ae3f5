/* The stack of a sample: the running coroutine's frames, then those of each thread that waits for
 * it in a resume. */
#ifndef HOSTS_LUA_COMMON_WALK_H
#define HOSTS_LUA_COMMON_WALK_H

#include "common/natives.h"

/* A resume in progress. */
typedef struct bplua_resume {
    lua_State *thread;
    const struct bplua_resume *outer;
} bplua_resume;

typedef struct {
    bp_vm *vm;
    lua_State *main_thread;
    bplua_natives *natives;
    lua_State *search; /* as bplua_natives_find() needs it */
    /* Gives the Lua function that the frame runs. NULL leaves the frame out. */
    bp_function *(*find_function)(void *user, const bplua_frame *frame);
    void *user;
} bplua_walker;

/* Where a sample is taken. */
typedef struct {
    lua_State *thread;
    const bplua_frame *frame;
    const uint32_t *next_instruction; /* if not NULL, it is newer than the one in the frame */
} bplua_position;

void bplua_walk(const bplua_walker *walker, const bplua_position *position,
                const bplua_resume *resumes, bp_stack *stack);

#endif
