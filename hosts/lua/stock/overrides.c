#include "stock/overrides.h"

#include <stdatomic.h>

#include <lauxlib.h>
#include <lualib.h>

#include "stock/hook.h"

static bplua_state *state_in(lua_State *L, int upvalue)
{
    return lua_touserdata(L, lua_upvalueindex(upvalue));
}

static inline void set_running(bplua_state *state, const bplua_resume *resumes, lua_State *thread)
{
    atomic_signal_fence(memory_order_release);
    state->resumes = resumes;
    if (state->is_interrupted || state->resting_mask)
        bplua_hook_update(state, thread);
}

static bool refuse(lua_State *L, const char *message)
{
    lua_pushstring(L, message);
    return false;
}

/* Hands over the top `count` values. Afterwards `count` results wait in the coroutine, and L has
 * room for them and one more; or else this returns false, and the error is on top of L. */
static inline bool run(lua_State *L, bplua_state *state, lua_State *coroutine, int *count)
{
    bplua_resume resume = {coroutine, state->resumes};
    if (*count > 0 && !lua_checkstack(coroutine, *count))
        return refuse(L, "too many arguments to resume");
    if (*count > 0)
        lua_xmove(L, coroutine, *count);
    set_running(state, &resume, coroutine);
    int status = lua_resume(coroutine, L, *count, count);
    set_running(state, resume.outer, L);
    if (status != LUA_OK && status != LUA_YIELD) {
        lua_xmove(coroutine, L, 1);
        return false;
    }
    if (*count < LUA_MINSTACK || lua_checkstack(L, *count + 1))
        return true;
    lua_pop(coroutine, *count);
    return refuse(L, "too many results to resume");
}

static int resume(lua_State *L)
{
    bplua_state *state = state_in(L, 1);
    lua_State *coroutine = lua_tothread(L, 1);
    int count = lua_gettop(L) - 1;
    if (!coroutine) /* it has the right complaint */
        return state->original_resume(L);
    if (!run(L, state, coroutine, &count)) {
        lua_pushboolean(L, false);
        lua_insert(L, -2);
        return 2;
    }
    lua_pushboolean(L, true);
    lua_xmove(coroutine, L, count);
    return 1 + count;
}

/* A coroutine that died closes its variables, which may replace the error. */
static int raise_wrapped_error(lua_State *L, lua_State *coroutine)
{
    int status = lua_status(coroutine);
    if (status != LUA_OK && status != LUA_YIELD) {
        status = lua_resetthread(coroutine);
        lua_xmove(coroutine, L, 1);
    }
    if (status != LUA_ERRMEM && lua_type(L, -1) == LUA_TSTRING) {
        luaL_where(L, 1);
        lua_rotate(L, -2, 1);
        lua_concat(L, 2);
    }
    return lua_error(L);
}

static int call_wrapped(lua_State *L)
{
    lua_State *coroutine = lua_tothread(L, lua_upvalueindex(1));
    int count = lua_gettop(L);
    if (!run(L, state_in(L, 2), coroutine, &count))
        return raise_wrapped_error(L, coroutine);
    lua_xmove(coroutine, L, count);
    return count;
}

static int wrap(lua_State *L)
{
    state_in(L, 1)->original_wrap(L);
    lua_getupvalue(L, -1, 1);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushcclosure(L, call_wrapped, 2);
    return 1;
}

static lua_State *hooked_thread(lua_State *L)
{
    return lua_isthread(L, 1) ? lua_tothread(L, 1) : L;
}

static int set_hook(lua_State *L)
{
    bplua_state *state = state_in(L, 1);
    lua_State *thread = hooked_thread(L);
    if (bplua_has_foreign_hook(thread))
        bplua_hook_cover_blind_time(state, thread);
    int count = state->original_sethook(L);
    if (state->is_interrupted || state->resting_mask)
        bplua_hook_update(state, thread);
    return count;
}

static int get_hook(lua_State *L)
{
    if (bplua_has_foreign_hook(hooked_thread(L)))
        return state_in(L, 1)->original_gethook(L);
    luaL_pushfail(L);
    return 1;
}

/* Leaves alone what the program has removed or replaced. Gives the original. */
static lua_CFunction override(lua_State *L, const char *library, const char *name,
                              lua_CFunction replacement)
{
    int state_index = lua_gettop(L);
    lua_CFunction original = NULL;
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    if (lua_getfield(L, -1, library) == LUA_TTABLE && lua_getfield(L, -1, name) == LUA_TFUNCTION &&
        !lua_getupvalue(L, -1, 1))
        original = lua_tocfunction(L, -1);
    if (original) {
        lua_pushvalue(L, state_index);
        lua_pushcclosure(L, replacement, 1);
        lua_setfield(L, -3, name);
    }
    lua_settop(L, state_index);
    return original;
}

void bplua_install_overrides(lua_State *L, bplua_state *state)
{
    state->original_resume = override(L, LUA_COLIBNAME, "resume", resume);
    state->original_wrap = override(L, LUA_COLIBNAME, "wrap", wrap);
    state->original_sethook = override(L, LUA_DBLIBNAME, "sethook", set_hook);
    state->original_gethook = override(L, LUA_DBLIBNAME, "gethook", get_hook);
}
