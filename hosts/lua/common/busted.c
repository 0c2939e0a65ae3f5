#include "common/busted.h"

#include <stdlib.h>
#include <string.h>

#include "common/compat.h"

#define LABEL lua_upvalueindex(1)
#define PARENT_OF lua_upvalueindex(2)
#define PRELOAD lua_upvalueindex(1)
#define ORIGINAL lua_upvalueindex(1)

/* Pushes the name of the element at index 1, unless it is a file or has none. */
static bool push_name(lua_State *L)
{
    if (!lua_istable(L, 1))
        return false;
    lua_getfield(L, 1, "descriptor");
    bool is_named = lua_isstring(L, -1) && strcmp(lua_tostring(L, -1), "file") != 0;
    lua_pop(L, 1);
    lua_getfield(L, 1, "name");
    is_named = is_named && lua_isstring(L, -1);
    lua_pop(L, !is_named);
    return is_named;
}

/* Takes the label from index 2. A subscriber's second result lets the next one hear the event. */
static int label_and_go_on(lua_State *L)
{
    lua_settop(L, 2);
    lua_pushvalue(L, LABEL);
    lua_insert(L, 2);
    lua_call(L, 1, 1);
    lua_pushboolean(L, true);
    return 2;
}

/* The name is the one that busted prints and --filter matches: those of the blocks, then its own.
 */
static int test_starts(lua_State *L)
{
    lua_settop(L, 1);
    while (push_name(L)) {
        if (lua_gettop(L) > 2) {
            lua_pushliteral(L, " ");
            lua_pushvalue(L, 2);
            lua_concat(L, 3);
            lua_replace(L, 2);
        }
        lua_pushvalue(L, PARENT_OF);
        lua_pushvalue(L, 1);
        lua_call(L, 1, 1);
        lua_replace(L, 1);
    }
    return label_and_go_on(L);
}

static int test_ends(lua_State *L)
{
    lua_settop(L, 0);
    return label_and_go_on(L);
}

static void push_module(lua_State *L, const char *name)
{
    lua_getglobal(L, "require");
    lua_pushstring(L, name);
    lua_call(L, 1, 1);
}

/* With the modules blockpipe and busted at the indexes 1 and 2. */
static void subscribe(lua_State *L, const char *moment, lua_CFunction subscriber)
{
    lua_getfield(L, 2, "subscribe");
    lua_createtable(L, 2, 0);
    lua_pushliteral(L, "test");
    lua_rawseti(L, -2, 1);
    lua_pushstring(L, moment);
    lua_rawseti(L, -2, 2);
    lua_getfield(L, 1, "label");
    lua_getfield(L, 2, "parent");
    lua_pushcclosure(L, subscriber, 2);
    lua_call(L, 2, 0);
}

int bplua_open_busted(lua_State *L)
{
    lua_settop(L, 0);
    push_module(L, "blockpipe");
    push_module(L, "busted");
    subscribe(L, "start", test_starts);
    subscribe(L, "end", test_ends);
    return 0;
}

/* ---- Without being asked ---- */

/* The runner calls the module `busted` once, which makes it ready for subscribers. */
static int start_busted(lua_State *L)
{
    lua_pushvalue(L, ORIGINAL);
    lua_insert(L, 1);
    lua_call(L, lua_gettop(L) - 1, 1);
    push_module(L, BPLUA_BUSTED_MODULE);
    lua_pop(L, 1);
    return 1;
}

/* Steps aside for the real one. Lua 5.1 has marked the module as being loaded. */
static int load_busted(lua_State *L)
{
    lua_pushnil(L);
    lua_setfield(L, PRELOAD, "busted");
    lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED");
    lua_pushnil(L);
    lua_setfield(L, -2, "busted");
    push_module(L, "busted");
    int module = lua_gettop(L);
    if (luaL_getmetafield(L, module, "__call") && lua_getmetatable(L, module)) {
        lua_insert(L, -2);
        lua_pushcclosure(L, start_busted, 1);
        lua_setfield(L, -2, "__call");
    }
    lua_settop(L, module);
    return 1;
}

void bplua_preload_busted(lua_State *L)
{
    const char *labels = getenv("BLOCKPIPE_LABELS");
    lua_pushcfunction(L, bplua_open_busted);
    lua_setfield(L, -2, BPLUA_BUSTED_MODULE);
    if (!labels || strcmp(labels, "tests") != 0)
        return;
    lua_pushvalue(L, -1);
    lua_pushcclosure(L, load_busted, 1);
    lua_setfield(L, -2, "busted");
}
