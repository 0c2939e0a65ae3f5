/* runner.c is an application that runs a script. It is linked once with plain Lua and oracle.c, and
 * once with the profiler and inspect.c. */
#ifndef TESTS_LUA_SUPPORT_RUNNER_H
#define TESTS_LUA_SUPPORT_RUNNER_H

#include <lua.h>

void runner_starting(lua_State *L);
void runner_finished(void);

/* The script's global function `inspect`. */
int runner_inspect(lua_State *L);

#endif
