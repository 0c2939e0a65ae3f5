/* Tells where errors leave blocks.
 *
 * LuaJIT has no hook for errors, but raises each through the system's unwinder, with the stack
 * still whole. That call is redirected for as long as any state has probes, and so is the one that
 * disposes of a C++ exception, which is only seen when its frames are gone. */
#ifndef HOSTS_LUA_JIT_ERRORS_H
#define HOSTS_LUA_JIT_ERRORS_H

#include "jit/chunks.h"

typedef struct bplj_errors {
    struct bplj_errors *next;
    const char *global;
    const bplj_core *core;
    const bplj_running *running;
    bplj_chunks *chunks;
    struct bplj_trial *trial;            /* set while the layout is being tested */
    uint8_t built_in_resume;             /* the number of coroutine.resume, or 0 */
    bool was_compiled, was_in_finalizer; /* the last error, which is then raised again */
} bplj_errors;

/* Call it from a C function. False if this build of LuaJIT raises its errors in another way.
 * `errors` must stay where it is until it is forgotten, which is harmless if it is not followed. */
bool bplj_errors_follow(bplj_errors *errors, lua_State *L, const bplj_core *core,
                        bplj_chunks *chunks);
void bplj_errors_forget(bplj_errors *errors);

#endif
