/* The module's one hook. It rests on nothing, or on calls while they are counted, and an interrupt
 * arms it for the next event of any kind. A coroutine that has a hook of the program's own is left
 * alone, unless that can be borrowed. */
#ifndef HOSTS_LUA_STOCK_HOOK_H
#define HOSTS_LUA_STOCK_HOOK_H

#include "stock/state.h"

void bplua_hook(lua_State *L, lua_Debug *event);

/* Gives the thread the hook that it needs now. */
void bplua_hook_update(bplua_state *state, lua_State *thread);

static inline void bplua_hook_follow(bplua_state *state, lua_State *thread)
{
    if (atomic_load_explicit(&state->is_interrupted, memory_order_relaxed) || state->resting_mask ||
        state->borrowing.thread)
        bplua_hook_update(state, thread);
}

/* Gives the provider its turn. */
void bplua_hook_poll(bplua_state *state, bplua_stop_place place);

/* Call this when the thread's own hook goes away. The time under it has no stack. */
void bplua_hook_cover_blind_time(bplua_state *state, lua_State *thread);

/* Marks the counts approximate if calls have gone unseen. */
void bplua_hook_admit_losses(bplua_state *state);

bool bplua_has_foreign_hook(lua_State *thread);

/* For a held thread: whether it is sure to poll before it leaves its innermost frame. */
bool bplua_hook_is_silent(const bplua_state *state);

/* On the provider's thread. False unless the state's waits in a system call. */
bool bplua_hook_walk_waiting_stack(bplua_state *state, bp_stack *stack);

void bplua_hook_name_coroutine(const bplua_state *state, const lua_State *thread, bp_stack *stack);

/* These are callbacks, whose `user` is the bplua_state. The first is for the signal handler. */
void bplua_hook_ring(void *user);
void bplua_hook_arm(void *user);
void bplua_hook_switch_probes(void *user, const bp_probes *probes);
void bplua_hook_walk_stack(void *user, bp_stack *stack);

#endif
