/* Follows an application's calls into its states, which libblockpipe-inject reports. A state then
 * has the thread that last entered it, gets no signal while nobody runs it, and shows the
 * coroutines that C code resumes. */
#ifndef HOSTS_LUA_STOCK_ENTRIES_H
#define HOSTS_LUA_STOCK_ENTRIES_H

#include "inject/protocol.h"
#include "stock/state.h"

/* The calls into the state are reported from now on, until it is removed. */
void bplua_entries_add(bplua_state *state);
void bplua_entries_remove(bplua_state *state);

/* NULL unless it was added. It leaves the thread's stack alone. */
bplua_state *bplua_entries_find(lua_State *L);

/* The members of bplua_protocol. */
bplua_entry bplua_entries_enter(lua_State *L, bool is_protected);
void bplua_entries_leave(lua_State *L, bplua_entry entry);
void bplua_entries_idle(void);

#endif
