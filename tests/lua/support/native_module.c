/* A C module, `native`, that does what scripts cannot. */
#include <time.h>

#include <lauxlib.h>
#include <lua.h>

static int clock_ns(lua_State *L)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    lua_pushinteger(L, (lua_Integer)now.tv_sec * 1000000000 + now.tv_nsec);
    return 1;
}

static void yield_now(lua_State *L, lua_Debug *event)
{
    (void)event;
    lua_yield(L, 0);
}

/* preempt(thread, instructions): makes the coroutine yield that often, as schedulers do. */
static int preempt(lua_State *L)
{
    lua_sethook(lua_tothread(L, 1), yield_now, LUA_MASKCOUNT, (int)luaL_checkinteger(L, 2));
    return 0;
}

/* call_on_main(function): calls it on the main thread, as event libraries do. */
static int call_on_main(lua_State *L)
{
    lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
    lua_State *main_thread = lua_tothread(L, -1);
    lua_pushvalue(L, 1);
    lua_xmove(L, main_thread, 1);
    lua_call(main_thread, 0, 0);
    return 0;
}

__attribute__((visibility("default"))) int luaopen_native(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"clock_ns", clock_ns}, {"preempt", preempt}, {"call_on_main", call_on_main}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
