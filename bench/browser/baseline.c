/* Takes the place of hosts/browser/runtime.c, so that the same script runs plain Lua. */
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <stdbool.h>

#include "page.h"

enum { IDLE_MS = 250 };

FOR_PAGE lua_State *page_open(const char *ports)
{
    (void)ports;
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    return state;
}

FOR_PAGE void page_close(lua_State *state)
{
    lua_close(state);
}

FOR_PAGE int page_pump(lua_State *state)
{
    (void)state;
    return IDLE_MS;
}

FOR_PAGE bool page_is_suspended(void)
{
    return false;
}
