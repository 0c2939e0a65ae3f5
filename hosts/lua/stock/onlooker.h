/* The stack of a state that computes without reaching a hook: in one call of a C function, or in
 * one compiled loop.
 *
 * The provider's thread holds the state's for a glimpse, lets it run, and holds it again. If the
 * frames are the same, they are whole. They are registered once the thread runs on, apart from
 * those that the state knows, since it may wake at any time. */
#ifndef HOSTS_LUA_STOCK_ONLOOKER_H
#define HOSTS_LUA_STOCK_ONLOOKER_H

#include "stock/state.h"

typedef struct bplua_onlooker bplua_onlooker;

/* Notes the standard library, whose tables cannot be searched during a look. NULL if memory ran
 * out. */
bplua_onlooker *bplua_onlooker_create(lua_State *L);

/* After the sampler was destroyed, and before the VM is. */
void bplua_onlooker_destroy(bplua_onlooker *self);

/* For walk_blocked_stack. False unless the stack is certain. */
bool bplua_onlooker_walk(bplua_state *state, bp_stack *stack);

#endif
