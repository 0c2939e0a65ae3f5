#include "stock/release.h"

#include <stdlib.h>
#include <string.h>

#include <lauxlib.h>

#pragma weak lua_ident

/* The N of 5.4.N. The headers have to answer for an application that does not export lua_ident. */
static int running_release(void)
{
    static const char series[] = "Lua 5.4.";
    const char *identity = lua_ident;
    const char *found = identity ? strstr(identity, series) : NULL;
    return (int)strtol(found ? found + strlen(series) : LUA_VERSION_RELEASE, NULL, 10);
}

void bplua_check_release(lua_State *L)
{
    int release = running_release();
    if (release != 2 && release != 4 && release < 6)
        luaL_error(L, "blockpipe needs Lua 5.4.2, 5.4.4, 5.4.6 or a later 5.4, not 5.4.%d",
                   release);
}

int bplua_close_failed_coroutine(lua_State *L, lua_State *coroutine)
{
    int first_status = lua_status(coroutine);
    int status = lua_resetthread(coroutine);
    if (running_release() == 2) /* it keeps the first error, and may leave no other */
        return first_status;
    lua_xmove(coroutine, L, 1);
    return status;
}
