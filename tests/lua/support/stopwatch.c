/* A module for any Lua, whose value is a function that gives monotonic nanoseconds. */
#include <time.h>

typedef struct lua_State lua_State;
void lua_pushnumber(lua_State *L, double number);
void lua_pushcclosure(lua_State *L, int (*function)(lua_State *L), int upvalue_count);

static int now(lua_State *L)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    lua_pushnumber(L, (double)time.tv_sec * 1e9 + (double)time.tv_nsec);
    return 1;
}

__attribute__((visibility("default"))) int luaopen_stopwatch(lua_State *L)
{
    lua_pushcclosure(L, now, 0);
    return 1;
}
