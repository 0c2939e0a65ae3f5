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

bool bplua_closing_replaces_error(void)
{
    return running_release() > 2;
}
