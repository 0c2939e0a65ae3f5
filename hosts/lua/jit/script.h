/* Gives probes to the script on the command line of `luajit`, which loads and calls it from C with
 * nothing in between that could be wrapped.
 *
 * LuaJIT tells when it has parsed a function. A hook then catches the call of the script, and turns
 * its first two instructions into a tail call of the copy with probes, until that has begun. */
#ifndef HOSTS_LUA_JIT_SCRIPT_H
#define HOSTS_LUA_JIT_SCRIPT_H

#include "stock/state.h"

/* Does nothing unless the global `arg` names a script. */
void bplj_script_await(bplua_state *state, lua_State *L);

/* For the hook, at a call. */
void bplj_script_called(bplua_state *state, lua_State *L, lua_Debug *event);

#endif
