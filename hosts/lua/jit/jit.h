/* What the module for Lua 5.1 does when it finds itself in LuaJIT. Each function takes a state of
 * any Lua, and does nothing in the others. */
#ifndef HOSTS_LUA_JIT_JIT_H
#define HOSTS_LUA_JIT_JIT_H

#include "inject/protocol.h"
#include "stock/state.h"

#if LUA_VERSION_NUM == 501

bool bplua_jit_is_running(void);

/* NULL if it cannot be found. */
lua_State *bplua_jit_main_thread(lua_State *L);

/* Sets `state->jit`, and may raise an error. A state that closes comes to the other three in turn:
 * before the allocator is put back, before the VM is destroyed, and after. */
void bplua_jit_open(bplua_state *state, lua_State *L, lua_Hook hook,
                    void (*poll)(bplua_state *state, bplua_stop_place place));
void bplua_jit_end_frames(bplua_state *state);
void bplua_jit_stop(bplua_state *state);
void bplua_jit_close(bplua_state *state);

/* Follows `state->probes` and `state->resting_mask`. */
void bplua_jit_switch(bplua_state *state);

/* Whether that had to be put off. */
bool bplua_jit_is_switch_due(const bplua_state *state);

/* Asks for a poll that reaches compiled code too. False if a hook must do. Safe in a handler. */
bool bplua_jit_ring(bplua_state *state);

/* False during such a poll, after which LuaJIT puts the earlier hook back. */
bool bplua_jit_may_set_hook(const bplua_state *state);

/* False while compiled code runs, which keeps no frames. */
bool bplua_jit_has_frames(const bplua_state *state);

/* Safe in a handler. */
bool bplua_jit_is_collecting(const bplua_state *state);

/* As bplua_glimpse_take(). False in another Lua. */
struct bplua_glimpse;
bool bplua_jit_glimpse(struct bplua_glimpse *glimpse, const bplua_state *state);

/* Says what the VM was doing when the sample fell due. */
void bplua_jit_describe_sample(bplua_state *state, bp_stack *stack);

/* As lua_getstack() for the level after that of `frame`, but without counting from the top. */
bool bplua_jit_step_out(const bplua_state *state, lua_State *thread, int level, lua_Debug *frame);

/* The coroutine for which `thread` waits in a resume, or NULL; and the last of that chain. */
lua_State *bplua_jit_resumed_by(const bplua_state *state, lua_State *thread);
lua_State *bplua_jit_innermost(const bplua_state *state, lua_State *thread);

/* ---- Block counts ---- */

/* Whether chunks get probes as they load. */
bool bplua_jit_has_probes(const bplua_state *state);

/* The function on top of `L` if it has probes, and the offset at which its `line` starts. */
bp_function *bplua_jit_probed_function(const bplua_state *state, lua_State *L, int line,
                                       uint32_t *offset);

/* As bplua_protocol has them. */
void bplua_jit_loaded(bplua_state *state, lua_State *L);
bool bplua_jit_dump(bplua_state *state, lua_State *L, bplua_writer *write, void *user, int *status);

/* For the hook, at a call. */
void bplua_jit_called(bplua_state *state, lua_State *L, lua_Debug *event);

/* The VM's options of these names. */
void bplua_jit_gather_counters(void *user);
bool bplua_jit_tell_frames(void *user, bool is_silent);

#else

#define bplua_jit_is_running() false
#define bplua_jit_open(state, L, hook, poll) ((void)0)
#define bplua_jit_end_frames(state) ((void)0)
#define bplua_jit_stop(state) ((void)0)
#define bplua_jit_close(state) ((void)0)
#define bplua_jit_switch(state) ((void)0)
#define bplua_jit_is_switch_due(state) false
#define bplua_jit_ring(state) false
#define bplua_jit_may_set_hook(state) true
#define bplua_jit_has_frames(state) true
#define bplua_jit_is_collecting(state) false
#define bplua_jit_glimpse(glimpse, state) false
#define bplua_jit_describe_sample(state, stack) ((void)0)
#define bplua_jit_resumed_by(state, thread) NULL
#define bplua_jit_innermost(state, thread) (thread)
#define bplua_jit_has_probes(state) false
#define bplua_jit_probed_function(state, L, line, offset) NULL
#define bplua_jit_loaded(state, L) ((void)0)
#define bplua_jit_dump(state, L, write, user, status)                                              \
    ((void)(write), (void)(user), (void)(status), false)
#define bplua_jit_called(state, L, event) ((void)0)
#define bplua_jit_gather_counters NULL
#define bplua_jit_tell_frames NULL

#endif

#endif
