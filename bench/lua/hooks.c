/* The least that a profiler built on Lua's hooks can cost, as a module for plain Lua. */
#include <stdint.h>
#include <time.h>

#include <lauxlib.h>
#include <lua.h>

#define INSTRUCTIONS_BETWEEN_CLOCK_READS 1000
#define INTERVAL_NS 1000000

static void do_nothing(lua_State *L, lua_Debug *event)
{
    (void)L;
    (void)event;
}

static void sample_when_due(lua_State *L, lua_Debug *event)
{
    static int64_t due_ns;
    struct timespec now;
    lua_Debug frame;
    (void)event;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t now_ns = (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
    if (now_ns < due_ns)
        return;
    due_ns = now_ns + INTERVAL_NS;
    for (int level = 0; lua_getstack(L, level, &frame); level++)
        continue;
}

static int set_line_hook(lua_State *L)
{
    lua_sethook(L, do_nothing, LUA_MASKLINE, 0);
    return 0;
}

static int set_count_hook(lua_State *L)
{
    lua_sethook(L, sample_when_due, LUA_MASKCOUNT, INSTRUCTIONS_BETWEEN_CLOCK_READS);
    return 0;
}

__attribute__((visibility("default"))) int luaopen_hooks(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"line-hook", set_line_hook}, {"count-hook", set_count_hook}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
