#include "jit/loaders.h"

#include "common/compat.h"
#include "jit/state.h"

enum { SEARCHER_OF_LUA_FILES = 2 };

static bplua_state *state_of(lua_State *L)
{
    return lua_touserdata(L, lua_upvalueindex(1));
}

/* In the wrapper's own frame, so that levels and messages are the same. */
static int call_original(lua_State *L)
{
    return lua_tocfunction(L, lua_upvalueindex(2))(L);
}

static const bplj_function *probed_at(lua_State *L, int index)
{
    return bplj_chunks_find(&state_of(L)->jit->chunks, L, index);
}

static int load_chunk(lua_State *L)
{
    int count = call_original(L);
    if (count == 1)
        bplj_add_probes(state_of(L), L);
    return count;
}

static int do_file(lua_State *L)
{
    const char *path = luaL_optstring(L, 1, NULL);
    lua_settop(L, 1);
    if (luaL_loadfile(L, path) != LUA_OK)
        return lua_error(L);
    bplj_add_probes(state_of(L), L);
    lua_call(L, 0, LUA_MULTRET);
    return lua_gettop(L) - 1;
}

static int dump_function(lua_State *L)
{
    bplj_chunks *chunks = &state_of(L)->jit->chunks;
    bp_buffer dump = {0};
    if (bplj_chunks_put_original(chunks, L, 1, &dump)) {
        bool was_loading = chunks->is_loading;
        chunks->is_loading = true;
        int status = luaL_loadbuffer(L, (const char *)dump.bytes, dump.size, "=");
        chunks->is_loading = was_loading;
        bp_buffer_fini(&dump);
        if (status != LUA_OK)
            return lua_error(L);
        lua_replace(L, 1);
    }
    return call_original(L);
}

static int reach_upvalue(lua_State *L)
{
    bool is_ours =
        probed_at(L, 1) && lua_isnumber(L, 2) &&
        lua_tointeger(L, 2) == ((const bplj_closure *)lua_topointer(L, 1))->upvalue_count;
    return is_ours ? 0 : call_original(L);
}

static int get_information(lua_State *L)
{
    bool is_probed = probed_at(L, lua_isthread(L, 1) ? 2 : 1);
    int count = call_original(L);
    if (!lua_istable(L, -1))
        return count;
    lua_getfield(L, -1, "func");
    lua_getfield(L, -2, "nups");
    if (lua_isnumber(L, -1) && (is_probed || probed_at(L, -2))) {
        lua_pushinteger(L, lua_tointeger(L, -1) - 1);
        lua_setfield(L, -4, "nups");
    }
    lua_pop(L, 2);
    return count;
}

/* Closing the state begins by dropping the main thread's frames. */
static int exit_process(lua_State *L)
{
    bplua_state *state = state_of(L);
    bool is_valid = lua_isnoneornil(L, 1) || lua_isboolean(L, 1) || lua_isnumber(L, 1);
    if (is_valid && lua_toboolean(L, 2))
        bplj_chunks_end_thread(&state->jit->chunks, state->main_thread);
    return call_original(L);
}

/* Replaces the value on top with its wrapper, unless the program has put its own there. */
static void wrap_top(bplua_state *state, lua_State *L, lua_CFunction wrapper)
{
    if (!lua_tocfunction(L, -1))
        return;
    if (lua_getupvalue(L, -1, 1)) {
        lua_pop(L, 1);
        return;
    }
    lua_pushlightuserdata(L, state);
    lua_pushvalue(L, -2);
    lua_pushcclosure(L, wrapper, 2);
    lua_getfenv(L, -2);
    lua_setfenv(L, -2);
    lua_replace(L, -2);
}

void bplj_wrap_loaders(bplua_state *state, lua_State *L)
{
    static const struct {
        const char *library;
        const char *name;
        lua_CFunction wrapper;
    } wrapped[] = {{"_G", "load", load_chunk},
                   {"_G", "loadstring", load_chunk},
                   {"_G", "loadfile", load_chunk},
                   {"_G", "dofile", do_file},
                   {"os", "exit", exit_process},
                   {"string", "dump", dump_function},
                   {"debug", "getupvalue", reach_upvalue},
                   {"debug", "setupvalue", reach_upvalue},
                   {"debug", "getinfo", get_information}};
    int top = lua_gettop(L);
    for (size_t index = 0; index < BP_COUNT_OF(wrapped); index++, lua_settop(L, top)) {
        if (!bplua_push_loaded(L, wrapped[index].library))
            continue;
        lua_getfield(L, -1, wrapped[index].name);
        wrap_top(state, L, wrapped[index].wrapper);
        lua_setfield(L, -2, wrapped[index].name);
    }
    if (bplua_push_loaded(L, "package"))
        lua_getfield(L, -1, "loaders");
    if (lua_istable(L, -1)) {
        lua_rawgeti(L, -1, SEARCHER_OF_LUA_FILES);
        wrap_top(state, L, load_chunk);
        lua_rawseti(L, -2, SEARCHER_OF_LUA_FILES);
    }
    lua_settop(L, top);
}
