/* An application that knows only Lua. */
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

int main(int argument_count, char **arguments)
{
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    int status = argument_count != 2 || luaL_dofile(state, arguments[1]);
    lua_close(state);
    return status;
}
