/* The module's one hook. It rests on nothing, or on calls while they are counted, and an interrupt
 * arms it for the next event of any kind. A coroutine that has a hook of the program's own is left
 * alone. */
#ifndef HOSTS_LUA_STOCK_HOOK_H
#define HOSTS_LUA_STOCK_HOOK_H

#include "stock/state.h"

/* The registry holds the bplua_state under this address. */
extern const char bplua_state_key;

void bplua_hook(lua_State *L, lua_Debug *event);

/* Gives the thread the hook that it needs now. */
void bplua_hook_update(bplua_state *state, lua_State *thread);

/* Call this when the thread's own hook goes away. The time under it has no stack. */
void bplua_hook_cover_blind_time(bplua_state *state, lua_State *thread);

/* Marks the counts approximate if calls have gone unseen. */
void bplua_hook_admit_losses(bplua_state *state);

bool bplua_has_foreign_hook(lua_State *thread);

/* These are callbacks, whose `user` is the bplua_state. The first runs in a signal handler. */
void bplua_hook_arm(void *user);
void bplua_hook_switch_probes(void *user, const bp_probes *probes);
void bplua_hook_walk_stack(void *user, bp_stack *stack);

#endif
