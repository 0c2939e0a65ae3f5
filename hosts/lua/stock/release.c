#include "stock/release.h"

#include <stdlib.h>
#include <string.h>

#include "common/which.h"

const char bplua_own_version[] = {'0' + LUA_VERSION_NUM / 100, '.', '0' + LUA_VERSION_NUM % 100,
                                  '\0'};

#if LUA_VERSION_NUM == 504
/* The headers have to answer for an application that does not export lua_ident. */
int bplua_running_release(void)
{
    static const char series[] = "Lua 5.4.";
    const char *identity = lua_ident;
    const char *found = identity ? strstr(identity, series) : NULL;
    return (int)strtol(found ? found + strlen(series) : LUA_VERSION_RELEASE, NULL, 10);
}

int bplua_close_failed_coroutine(lua_State *L, lua_State *coroutine)
{
    int first_status = lua_status(coroutine);
    int status = lua_resetthread(coroutine);
    if (bplua_running_release() == 2) /* it keeps the first error, and may leave no other */
        return first_status;
    lua_xmove(coroutine, L, 1);
    return status;
}
#elif LUA_VERSION_NUM > 504
int bplua_close_failed_coroutine(lua_State *L, lua_State *coroutine)
{
    int status = lua_closethread(coroutine, L);
    lua_xmove(coroutine, L, 1);
    return status;
}
#endif

/* The Lua whose functions the module was bound to. A process may hold others too. */
static const bplua_release *running_lua(void)
{
    Dl_info holder;
    void *library =
        dladdr((void *)lua_gettop, &holder) ? dlopen(holder.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : 0;
    const bplua_release *release = bplua_release_in(library ? library : RTLD_DEFAULT);
    if (library)
        dlclose(library);
    return release;
}

void bplua_check_release(lua_State *L)
{
    const bplua_release *running = running_lua();
    if (running && strcmp(running->version, bplua_own_version) != 0)
        luaL_error(L, "this blockpipe.so needs Lua %s%s, and this is %s: use lua/%s/blockpipe.so",
                   bplua_own_version, LUA_VERSION_NUM == 501 ? " or LuaJIT" : "", running->name,
                   running->version);
#if LUA_VERSION_NUM > 501
    luaL_checkversion(L);
#endif
#if LUA_VERSION_NUM == 504
    int release = bplua_running_release();
    if (release != 2 && release != 4 && release < 6)
        luaL_error(L, "blockpipe needs Lua 5.4.2, 5.4.4, 5.4.6 or a later 5.4, not 5.4.%d",
                   release);
#endif
}
