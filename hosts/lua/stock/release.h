/* The release of the Lua that loaded the module, which need not be that of its headers. */
#ifndef HOSTS_LUA_STOCK_RELEASE_H
#define HOSTS_LUA_STOCK_RELEASE_H

#include "common/layout.h"

/* Raises an error in a release that the module does not support. */
void bplua_check_release(lua_State *L);

/* Closes a coroutine whose error is on top of L, as coroutine.wrap does. Leaves the error to raise
 * on top of L, and gives its status. */
int bplua_close_failed_coroutine(lua_State *L, lua_State *coroutine);

/* For a hook. Lua 5.4.2 leaves a coroutine marked as suspended while its __close methods run, so it
 * would take the hook to have yielded, and abandon the method. Later releases clear the mark. */
static inline void bplua_mark_running(lua_State *L)
{
    ((bplua_thread *)L)->status = LUA_OK;
}

#endif
