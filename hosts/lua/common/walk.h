/* The stack of a sample: the running coroutine's frames, then those of each thread that waits for
 * it in a resume. */
#ifndef HOSTS_LUA_COMMON_WALK_H
#define HOSTS_LUA_COMMON_WALK_H

#include "common/layout.h"
#include "common/natives.h"
#include "common/resume.h"

typedef struct {
    bp_vm *vm;
    lua_State *main_thread;
    bplua_natives *natives;
    lua_State *search; /* as bplua_search_native() needs it */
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

/* The C function that the frame runs, or NULL if memory ran out. */
const bplua_native *bplua_native_of_frame(bplua_natives *natives, bp_vm *vm, lua_State *search,
                                          const bplua_frame *frame);

void bplua_walk(const bplua_walker *walker, const bplua_position *position,
                const bplua_resume *resumes, bp_stack *stack);

#endif
