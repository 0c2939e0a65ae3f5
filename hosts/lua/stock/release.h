/* The release of the Lua that loaded the module, which need not be that of its headers. */
#ifndef HOSTS_LUA_STOCK_RELEASE_H
#define HOSTS_LUA_STOCK_RELEASE_H

#include <stdbool.h>

#include "common/layout.h"

/* Raises an error in a release that the module does not support. */
void bplua_check_release(lua_State *L);

/* Whether coroutine.wrap raises what closing a failed coroutine leaves, or else the first error. */
bool bplua_closing_replaces_error(void);

/* For a hook. Lua 5.4.2 leaves a coroutine marked as suspended while its __close methods run, so it
 * would take the hook to have yielded, and abandon the method. Later releases clear the mark. */
static inline void bplua_mark_running(lua_State *L)
{
    ((bplua_thread *)L)->status = LUA_OK;
}

#endif
