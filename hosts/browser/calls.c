/* What package/lua.js needs beyond Lua's own C API. */
#include <lauxlib.h>
#include <lua.h>
#include <stdbool.h>

#include "page.h"

/* Pushes one result and gives true, or pushes a message and gives false. */
FROM_PAGE("callFunction") bool page_call_function(lua_State *state, int id);

static int add_traceback(lua_State *state)
{
    luaL_traceback(state, state, luaL_tolstring(state, 1, NULL), 1);
    return 1;
}

/* lua_pcall() for all results, with any error turned into a text with a traceback. */
FOR_PAGE int page_call(lua_State *state, int parameter_count)
{
    int handler = lua_gettop(state) - parameter_count;
    lua_pushcfunction(state, add_traceback);
    lua_insert(state, handler);
    int status = lua_pcall(state, parameter_count, LUA_MULTRET, handler);
    lua_remove(state, handler);
    return status;
}

/* The error is raised here, so that it unwinds no JavaScript frame. */
static int call_function(lua_State *state)
{
    int id = (int)lua_tointeger(state, lua_upvalueindex(1));
    return page_call_function(state, id) ? 1 : lua_error(state);
}

FOR_PAGE void page_push_function(lua_State *state, int id)
{
    lua_pushinteger(state, id);
    lua_pushcclosure(state, call_function, 1);
}

FOR_PAGE void page_push_globals(lua_State *state)
{
    lua_pushglobaltable(state);
}
