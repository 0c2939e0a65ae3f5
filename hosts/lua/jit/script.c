#include "jit/script.h"

#include "common/compat.h"
#include "jit/bytecode.h"
#include "jit/state.h"

enum { FIRST_ARGUMENT_REGISTER = 2 };

static void hook_next_call(const bplua_state *state, lua_State *L)
{
    if (!lua_gethook(L) || lua_gethook(L) == state->jit->hook)
        lua_sethook(L, state->jit->hook, lua_gethookmask(L) | LUA_MASKCALL, lua_gethookcount(L));
}

static int on_parsed(lua_State *L)
{
    const bplua_state *state = lua_touserdata(L, lua_upvalueindex(1));
    if (state->vm && state->jit->script.is_awaited)
        hook_next_call(state, L);
    return 0;
}

/* Pushes arg[0], or something else. */
static const char *push_script_path(lua_State *L)
{
    lua_pushliteral(L, "arg");
    lua_rawget(L, LUA_GLOBALSINDEX);
    if (!lua_istable(L, -1))
        return NULL;
    lua_rawgeti(L, -1, 0);
    lua_remove(L, -2);
    return lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : NULL;
}

void bplj_script_await(bplua_state *state, lua_State *L)
{
    int top = lua_gettop(L);
    if (push_script_path(L) && bplua_push_loaded(L, "jit")) {
        lua_getfield(L, -1, "attach");
        lua_pushlightuserdata(L, state);
        lua_pushcclosure(L, on_parsed, 1);
        lua_pushliteral(L, "bc");
        state->jit->script.is_awaited = lua_pcall(L, 2, 0, 0) == LUA_OK;
    }
    lua_settop(L, top);
}

/* Only the C function that runs the command line lies under it. */
static bool is_script(lua_State *L, lua_Debug *event)
{
    lua_Debug outer;
    if (lua_getstack(L, 2, &outer))
        return false;
    lua_getinfo(L, "S", event);
    const char *path = push_script_path(L);
    bool matches = path && event->source[0] == '@' && strcmp(event->source + 1, path) == 0;
    lua_pop(L, 1);
    return matches && event->linedefined == 0;
}

/* The copy is on top, and becomes a first parameter. */
static void divert(bplj_script *script, lua_State *L, bplj_prototype *original)
{
    *script = (bplj_script){false,
                            original,
                            original->register_count,
                            original->header,
                            {original->code[0], original->code[1]}};
    original->parameter_count = 1;
    original->register_count = FIRST_ARGUMENT_REGISTER + 1;
    original->header = bplj_make_ad(bplj_opcode(original->header), original->register_count, 0);
    original->code[0] = bplj_make_abc(BPLJ_VARG, FIRST_ARGUMENT_REGISTER, 0, 1);
    original->code[1] = bplj_make_ad(BPLJ_CALLMT, 0, 0);
    lua_insert(L, 1);
}

static void restore(bplj_script *script, lua_State *L)
{
    bplj_prototype *original = script->diverted;
    original->parameter_count = 0;
    original->register_count = script->register_count;
    original->header = script->header;
    memcpy(original->code, script->code, sizeof script->code);
    script->diverted = NULL;
    lua_pushnil(L);
    bplua_register(L, &script->diverted);
}

void bplj_script_called(bplua_state *state, lua_State *L, lua_Debug *event)
{
    bplj_script *script = &state->jit->script;
    if (script->diverted)
        restore(script, L);
    if (!script->is_awaited || !is_script(L, event))
        return;
    script->is_awaited = false;
    lua_getinfo(L, "f", event);
    bplj_prototype *original = bplj_prototype_at(L, -1);
    lua_pushvalue(L, -1);
    bplua_register(L, &script->diverted);
    if (original->code_size > BP_COUNT_OF(script->code))
        bplj_add_probes(state, L);
    if (bplj_prototype_at(L, -1) != original) {
        divert(script, L, original);
        hook_next_call(state, L);
    } else {
        lua_pop(L, 1);
    }
}
