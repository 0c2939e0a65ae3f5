/* Tells where errors leave blocks.
 *
 * LuaJIT has no hook for errors, but raises each through the system's unwinder, with the stack
 * still whole. That one call is redirected for as long as any state has probes. */
#ifndef HOSTS_LUA_JIT_ERRORS_H
#define HOSTS_LUA_JIT_ERRORS_H

#include "jit/chunks.h"

typedef struct bplj_errors {
    struct bplj_errors *next;
    const char *global;
    const bplj_core *core;
    const bplj_running *running;
    const bplj_chunks *chunks;
    struct bplj_trial *trial; /* set while the layout is being tested */
} bplj_errors;

/* Call it from a C function. False if this build of LuaJIT raises its errors in another way.
 * `errors` must stay where it is until it is forgotten, which is harmless if it is not followed. */
bool bplj_errors_follow(bplj_errors *errors, lua_State *L, const bplj_core *core,
                        const bplj_chunks *chunks);
void bplj_errors_forget(bplj_errors *errors);

#endif
