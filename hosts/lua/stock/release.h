/* The Lua that loaded the module, which need not be that of its headers, and how releases differ in
 * running a coroutine. */
#ifndef HOSTS_LUA_STOCK_RELEASE_H
#define HOSTS_LUA_STOCK_RELEASE_H

#include "common/compat.h"

/* Raises an error in a Lua that this build of the module does not serve. It is safe in any. */
void bplua_check_release(lua_State *L);

extern const char bplua_own_version[]; /* such as "5.4" */

#if LUA_VERSION_NUM == 504
/* The N of 5.4.N. */
int bplua_running_release(void);
#endif

#if LUA_VERSION_NUM >= 504
/* Closes a coroutine whose error is on top of L, as coroutine.wrap does. Leaves the error to raise
 * on top of L, and gives its status. */
int bplua_close_failed_coroutine(lua_State *L, lua_State *coroutine);
#endif

/* Why coroutine.resume would not pass it on to lua_resume(), or NULL. */
static inline const char *bplua_resume_refusal(lua_State *L, lua_State *coroutine)
{
    lua_Debug frame;
    if (LUA_VERSION_NUM >= 504 || lua_status(coroutine) == LUA_YIELD)
        return NULL;
    if (LUA_VERSION_NUM == 501 && coroutine == L)
        return "cannot resume running coroutine";
    bool has_failed = lua_status(coroutine) != LUA_OK;
    if (LUA_VERSION_NUM == 501 && !has_failed && lua_getstack(coroutine, 0, &frame))
        return "cannot resume normal coroutine";
    bool is_dead = has_failed ? LUA_VERSION_NUM == 501 : lua_gettop(coroutine) == 0;
    return is_dead ? "cannot resume dead coroutine" : NULL;
}

/* `count` is that of the arguments, and then of the results. */
static inline int bplua_resume_coroutine(lua_State *L, lua_State *coroutine, int *count)
{
#if LUA_VERSION_NUM >= 504
    return lua_resume(coroutine, L, *count, count);
#else
#if LUA_VERSION_NUM == 501
    lua_setlevel(L, coroutine);
    int status = lua_resume(coroutine, *count);
#else
    int status = lua_resume(coroutine, L, *count);
#endif
    *count = lua_gettop(coroutine);
    return status;
#endif
}

/* For a hook. Lua 5.4.2 leaves a coroutine marked as suspended while its __close methods run, so it
 * would take the hook to have yielded, and abandon the method. Later releases clear the mark. */
#if LUA_VERSION_NUM == 504
#include "common/layout.h"

static inline void bplua_mark_running(lua_State *L)
{
    ((bplua_thread *)L)->status = LUA_OK;
}
#else
static inline void bplua_mark_running(lua_State *L)
{
    (void)L;
}
#endif

#endif
