/* The parts of Lua 5.4's C API that the module uses, for every release from 5.1 on. */
#ifndef HOSTS_LUA_COMMON_COMPAT_H
#define HOSTS_LUA_COMMON_COMPAT_H

#include <stdbool.h>

#include <lauxlib.h>
#include <lua.h>

#if LUA_VERSION_NUM == 501
#define LUA_OK 0

static inline void bplua_push_registered(lua_State *L, const void *key)
{
    lua_pushlightuserdata(L, (void *)key);
    lua_rawget(L, LUA_REGISTRYINDEX);
}

static inline void bplua_register(lua_State *L, const void *key)
{
    lua_pushlightuserdata(L, (void *)key);
    lua_insert(L, -2);
    lua_rawset(L, LUA_REGISTRYINDEX);
}
#else
static inline void bplua_push_registered(lua_State *L, const void *key)
{
    lua_rawgetp(L, LUA_REGISTRYINDEX, key);
}

/* Pops a value into the registry, under an address. */
static inline void bplua_register(lua_State *L, const void *key)
{
    lua_rawsetp(L, LUA_REGISTRYINDEX, key);
}
#endif

/* Sets functions in the table under the value on top, which it pops and makes their upvalue. */
static inline void bplua_set_functions(lua_State *L, const luaL_Reg *functions)
{
    for (; functions->name; functions++) {
        lua_pushvalue(L, -1);
        lua_pushcclosure(L, functions->func, 1);
        lua_setfield(L, -3, functions->name);
    }
    lua_pop(L, 1);
}

/* Pushes package.loaded[name], and gives whether it is a table. */
static inline bool bplua_push_loaded(lua_State *L, const char *name)
{
    lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED");
    if (lua_istable(L, -1)) {
        lua_getfield(L, -1, name);
        lua_remove(L, -2);
    }
    return lua_istable(L, -1);
}

#endif
