#include "stock/overrides.h"

#include <lualib.h>

#include "stock/hook.h"
#include "stock/release.h"

static bplua_state *state_in(lua_State *L, int upvalue)
{
    return lua_touserdata(L, lua_upvalueindex(upvalue));
}

/* Returns what leave() takes. */
static inline int enter(bplua_state *state, lua_State *L, lua_State *coroutine)
{
    int depth = bplua_resumes_enter(&state->resumes, L, coroutine);
    bplua_hook_follow(state, coroutine);
    return depth;
}

static inline void leave(bplua_state *state, lua_State *L, int depth)
{
    bplua_resumes_leave(&state->resumes, depth);
    bplua_hook_follow(state, L);
}

static bool refuse(lua_State *L, const char *message)
{
    lua_pushstring(L, message);
    return false;
}

static bool overflow(lua_State *L, const char *message)
{
    if (LUA_VERSION_NUM == 501)
        luaL_error(L, "%s", message);
    return refuse(L, message);
}

/* Hands over the top `count` values. Afterwards `count` results wait in the coroutine, and L has
 * room for them and one more; or else this returns false, and the error is on top of L. */
static inline __attribute__((always_inline)) bool run(lua_State *L, bplua_state *state,
                                                      lua_State *coroutine, int *count)
{
    if (*count > 0 && !lua_checkstack(coroutine, *count))
        return overflow(L, "too many arguments to resume");
    const char *refusal = bplua_resume_refusal(L, coroutine);
    if (refusal)
        return refuse(L, refusal);
    if (*count > 0)
        lua_xmove(L, coroutine, *count);
    int depth = enter(state, L, coroutine);
    int status = bplua_resume_coroutine(L, coroutine, count);
    leave(state, L, depth);
    if (status != LUA_OK && status != LUA_YIELD) {
        lua_xmove(coroutine, L, 1);
        return false;
    }
    if (*count < LUA_MINSTACK || lua_checkstack(L, *count + 1))
        return true;
    lua_pop(coroutine, *count);
    return overflow(L, "too many results to resume");
}

static int resume(lua_State *L)
{
    int count = lua_gettop(L) - 1;
    bplua_state *state = bplua_upvalue_object(L, 1 + count, 1);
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

/* From 5.4 on, a coroutine that died closes its variables, which may replace the error. */
static int raise_wrapped_error(lua_State *L, bplua_state *state, lua_State *coroutine)
{
    int status = LUA_OK;
#if LUA_VERSION_NUM >= 504
    if (lua_status(coroutine) > LUA_YIELD) {
        int depth = enter(state, L, coroutine);
        status = bplua_close_failed_coroutine(L, coroutine);
        leave(state, L, depth);
    }
#else
    (void)state;
    (void)coroutine;
#endif
    bool is_text = LUA_VERSION_NUM >= 503 ? lua_type(L, -1) == LUA_TSTRING : lua_isstring(L, -1);
    if (status != LUA_ERRMEM && is_text) {
        luaL_where(L, 1);
        lua_insert(L, -2);
        lua_concat(L, 2);
    }
    return lua_error(L);
}

static int call_wrapped(lua_State *L)
{
    int count = lua_gettop(L);
    lua_State *coroutine = bplua_upvalue_object(L, count, 1);
    bplua_state *state = bplua_upvalue_object(L, count, 2);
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
    if (bplua_has_foreign_hook(thread))
        state->borrowing.script_hook = lua_gethook(thread);
    bplua_hook_follow(state, thread);
    return count;
}

/* Without our hook for a moment, the original gives what it would without the module. */
static int get_hook(lua_State *L)
{
    bplua_state *state = state_in(L, 1);
    lua_State *thread = hooked_thread(L);
    bool is_counting = state->is_counting;
    state->is_counting = false;
    if (!bplua_has_foreign_hook(thread))
        lua_sethook(thread, NULL, 0, 0);
    int count = state->original_gethook(L);
    while (!bplua_has_foreign_hook(thread) && lua_type(L, -count) == LUA_TSTRING) {
        lua_sethook(thread, NULL, 0, 0); /* the signal came in between */
        lua_pop(L, count);
        count = state->original_gethook(L);
    }
    bplua_hook_follow(state, thread);
    state->is_counting = is_counting;
    return count;
}

/* Leaves alone what the program has removed or replaced. Gives the original. */
static lua_CFunction override(lua_State *L, bplua_state *state, const char *library,
                              const char *name, lua_CFunction replacement)
{
    int top = lua_gettop(L);
    lua_CFunction original = NULL;
    if (bplua_push_loaded(L, library)) {
        lua_getfield(L, -1, name);
        original = lua_tocfunction(L, -1);
    }
    if (original && lua_getupvalue(L, -1, 1))
        original = NULL;
    if (original) {
        lua_pushlightuserdata(L, state);
        lua_pushcclosure(L, replacement, 1);
        lua_setfield(L, -3, name);
    }
    lua_settop(L, top);
    return original;
}

/* LuaJIT has one hook for all coroutines, and its frames tell which of them runs. */
void bplua_install_overrides(lua_State *L, bplua_state *state)
{
    state->original_sethook = override(L, state, LUA_DBLIBNAME, "sethook", set_hook);
    state->original_gethook = override(L, state, LUA_DBLIBNAME, "gethook", get_hook);
    if (state->jit)
        return;
    state->resumes.is_resumer = is_resumer;
    state->original_resume = override(L, state, LUA_COLIBNAME, "resume", resume);
    state->original_wrap = override(L, state, LUA_COLIBNAME, "wrap", wrap);
    state->original_close = override(L, state, LUA_COLIBNAME, "close", close_coroutine);
}
