/* Tells of the frames that lua_resetthread() drops. OpenResty's LuaJIT has that function, and nginx
 * uses it on the coroutine of each request that is over, also if it ended with a yield. */
#ifndef HOSTS_LUA_JIT_RESETS_H
#define HOSTS_LUA_JIT_RESETS_H

#include <stdbool.h>

/* Once for each state with probes, in pairs. It redirects the imports of what is loaded by now, and
 * gives false if it cannot. Any other call is only noticed afterwards, by threads.c. */
bool bplj_resets_follow(void);
void bplj_resets_forget(void);

#endif
