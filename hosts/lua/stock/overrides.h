/* Stock Lua tells nobody which coroutine runs, or when a program changes its hook. So the module
 * replaces coroutine.resume, wrap and close, and debug.sethook and gethook, with its own, which
 * behave the same. */
#ifndef HOSTS_LUA_STOCK_OVERRIDES_H
#define HOSTS_LUA_STOCK_OVERRIDES_H

#include "stock/state.h"

void bplua_install_overrides(lua_State *L, bplua_state *state);

#endif
