#include "stock/overrides.h"

#include <lauxlib.h>
#include <lualib.h>

#include "stock/hook.h"
#include "stock/release.h"

static bplua_state *state_in(lua_State *L, int upvalue)
{
    return lua_touserdata(L, lua_upvalueindex(upvalue));
}

/* A resume costs no more than Lua's own only if it reads its upvalues without the C API. */
static inline void *object_in(lua_State *L, int argument_count, int upvalue)
{
    const bplua_value *function = ((const bplua_thread *)L)->top - argument_count - 1;
    return (void *)((const bplua_c_closure *)function->as.object)->upvalues[upvalue - 1].as.object;
}

static inline void update_hook(bplua_state *state, lua_State *thread)
{
    if (state->is_interrupted || state->resting_mask)
        bplua_hook_update(state, thread);
}

/* Returns what leave() takes. */
static inline int enter(bplua_state *state, lua_State *L, lua_State *coroutine)
{
    int depth = bplua_resumes_enter(&state->resumes, L, coroutine);
    update_hook(state, coroutine);
    return depth;
}

static inline void leave(bplua_state *state, lua_State *L, int depth)
{
    bplua_resumes_leave(&state->resumes, depth);
    update_hook(state, L);
}

static bool refuse(lua_State *L, const char *message)
{
    lua_pushstring(L, message);
    return false;
}

/* Hands over the top `count` values. Afterwards `count` results wait in the coroutine, and L has
 * room for them and one more; or else this returns false, and the error is on top of L. */
static inline __attribute__((always_inline)) bool run(lua_State *L, bplua_state *state,
                                                      lua_State *coroutine, int *count)
{
    if (*count > 0 && !lua_checkstack(coroutine, *count))
        return refuse(L, "too many arguments to resume");
    if (*count > 0)
        lua_xmove(L, coroutine, *count);
    int depth = enter(state, L, coroutine);
    int status = lua_resume(coroutine, L, *count, count);
    leave(state, L, depth);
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
    int count = lua_gettop(L) - 1;
    bplua_state *state = object_in(L, 1 + count, 1);
    lua_State *coroutine = lua_tothread(L, 1);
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
static int raise_wrapped_error(lua_State *L, bplua_state *state, lua_State *coroutine)
{
    int status = lua_status(coroutine);
    if (status != LUA_OK && status != LUA_YIELD) {
        int depth = enter(state, L, coroutine);
        status = bplua_close_failed_coroutine(L, coroutine);
        leave(state, L, depth);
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
    int count = lua_gettop(L);
    lua_State *coroutine = object_in(L, count, 1);
    bplua_state *state = object_in(L, count, 2);
    if (!run(L, state, coroutine, &count))
        return raise_wrapped_error(L, state, coroutine);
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

/* Only a coroutine that has yielded or failed can have variables to close. */
static int close_coroutine(lua_State *L)
{
    bplua_state *state = state_in(L, 1);
    lua_State *coroutine = lua_tothread(L, 1);
    if (!coroutine || lua_status(coroutine) == LUA_OK)
        return state->original_close(L);
    int depth = enter(state, L, coroutine);
    int count = state->original_close(L);
    leave(state, L, depth);
    return count;
}

static bool is_resumer(lua_CFunction function)
{
    return function == resume || function == call_wrapped || function == close_coroutine;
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
    update_hook(state, thread);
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
        lua_pushlightuserdata(L, lua_touserdata(L, state_index));
        lua_pushcclosure(L, replacement, 1);
        lua_setfield(L, -3, name);
    }
    lua_settop(L, state_index);
    return original;
}

void bplua_install_overrides(lua_State *L, bplua_state *state)
{
    state->resumes.is_resumer = is_resumer;
    state->original_resume = override(L, LUA_COLIBNAME, "resume", resume);
    state->original_wrap = override(L, LUA_COLIBNAME, "wrap", wrap);
    state->original_close = override(L, LUA_COLIBNAME, "close", close_coroutine);
    state->original_sethook = override(L, LUA_DBLIBNAME, "sethook", set_hook);
    state->original_gethook = override(L, LUA_DBLIBNAME, "gethook", get_hook);
}
