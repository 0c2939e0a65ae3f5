/* Tells which Lua a library or program holds, by the functions that it exports. */
#ifndef HOSTS_LUA_COMMON_WHICH_H
#define HOSTS_LUA_COMMON_WHICH_H

#include <dlfcn.h>
#include <stddef.h>

typedef struct {
    const char *symbol; /* which no earlier release has */
    const char *name;
    const char *version; /* of the API, and so of the module that serves it */
} bplua_release;

/* `library` is what dlsym() takes. NULL if it has no Lua. */
static inline const bplua_release *bplua_release_in(void *library)
{
    static const bplua_release releases[] = {
        {"luaJIT_setmode", "LuaJIT", "5.1"},     {"lua_pushexternalstring", "Lua 5.5", "5.5"},
        {"lua_newuserdatauv", "Lua 5.4", "5.4"}, {"lua_rotate", "Lua 5.3", "5.3"},
        {"lua_rawgetp", "Lua 5.2", "5.2"},       {"lua_setfenv", "Lua 5.1", "5.1"}};
    for (size_t index = 0; index < sizeof releases / sizeof *releases; index++) {
        if (dlsym(library, releases[index].symbol))
            return &releases[index];
    }
    dlerror(); /* the program must not find our failures there */
    return NULL;
}

#endif
