/* What the module keeps for a state of LuaJIT, besides its bplua_state. */
#ifndef HOSTS_LUA_JIT_STATE_H
#define HOSTS_LUA_JIT_STATE_H

#include "jit/chunks.h"
#include "jit/errors.h"
#include "stock/state.h"

/* For script.c. */
typedef struct {
    bool is_awaited;
    bplj_prototype *diverted; /* the registry keeps its closure under this member's address */
    uint8_t register_count;
    uint32_t header;
    uint32_t code[2];
} bplj_script;

typedef struct bplua_jit {
    bplj_core *core; /* NULL in an unknown build, which is sampled through hooks alone */
    const bplj_running *running;
    volatile sig_atomic_t is_watched;
    volatile sig_atomic_t was_doing;   /* when the flag was raised */
    volatile sig_atomic_t was_outside; /* likewise */
    volatile sig_atomic_t was_depth;   /* likewise, of the innermost known thread */
    bool is_in_callback;
    bool is_called_from_c; /* the sample's C function is still on the stack */
    bool is_switch_due;
    bool has_stopped_compiler;
    uintptr_t resume_address;
    lua_Hook hook; /* the module's */
    void (*poll)(bplua_state *state, bplua_stop_place place);

    bool has_probes;
    bplj_chunks chunks;
    bplj_errors errors;
    bplj_script script;
} bplua_jit;

/* To the chunk on top, if they are wanted. */
static inline void bplj_add_probes(const bplua_state *state, lua_State *L)
{
    if (state->jit->has_probes && state->vm)
        bplj_chunks_add_probes(&state->jit->chunks, state->vm, L);
}

#endif
