/* A C module, `native`, that does what scripts cannot. */
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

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

/* clear_hook(): as a watchdog does when it is done. */
static int clear_hook(lua_State *L)
{
    lua_sethook(L, NULL, 0, 0);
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

/* in_child(function): calls it in a forked process, and returns that one's id and wait status. */
static int in_child(lua_State *L)
{
    int status = -1;
    pid_t child = fork();
    if (child == 0) {
        lua_call(L, 0, 0);
        exit(0);
    }
    if (child > 0)
        waitpid(child, &status, 0);
    lua_pushinteger(L, child);
    lua_pushinteger(L, status);
    return 2;
}

__attribute__((visibility("default"))) int luaopen_native(lua_State *L)
{
    static const luaL_Reg functions[] = {{"clock_ns", clock_ns},     {"preempt", preempt},
                                         {"clear_hook", clear_hook}, {"call_on_main", call_on_main},
                                         {"in_child", in_child},     {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
