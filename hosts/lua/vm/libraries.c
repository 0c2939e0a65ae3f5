/* Wraps the opening of the standard libraries. The build renames Lua's own functions. */
#include "vm/unwinding.h"

#include <blockpipe/lua.h>

#include "lauxlib.h"
#include "lualib.h"

#include "common/busted.h"
#include "common/library.h"
#include "vm/vm.h"

void bplua_original_openlibs(lua_State *L);
int bplua_original_open_os(lua_State *L);

static lua_CFunction original_exit; /* the same for every state */

static int exit_process(lua_State *L)
{
    if (lua_isnoneornil(L, 1) || lua_isboolean(L, 1) || lua_isinteger(L, 1)) {
        bplua_abandon_all_threads(L);
        if (G(L)->blockpipe.vm)
            bplua_memory_close(&G(L)->blockpipe.vm->memory);
    }
    return BPLUA_LOAD(original_exit)(L);
}

int luaopen_os(lua_State *L)
{
    int result_count = bplua_original_open_os(L);
    lua_getfield(L, -1, "exit");
    __atomic_store_n(&original_exit, lua_tocfunction(L, -1), __ATOMIC_RELAXED);
    lua_pop(L, 1);
    lua_pushcfunction(L, exit_process);
    lua_setfield(L, -2, "exit");
    return result_count;
}

static int open_blockpipe(lua_State *L)
{
    bplua_push_library(L, bp_lua_vm(L), bp_lua_sampler(L));
    return 1;
}

void luaL_openlibs(lua_State *L)
{
    bplua_original_openlibs(L);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    l_mem debt = G(L)->GCdebt;
    lua_pushcfunction(L, open_blockpipe);
    lua_setfield(L, -2, "blockpipe");
    bplua_preload_busted(L);
    if (G(L)->blockpipe.vm)
        G(L)->blockpipe.vm->memory.uncounted_bytes += (size_t)(G(L)->GCdebt - debt);
    G(L)->GCdebt = debt; /* as in plain Lua; see state.c */
    lua_pop(L, 1);
}
