/* Tells of the frames that lua_resetthread() drops. OpenResty's LuaJIT has that function, and nginx
 * uses it on the coroutine of each request that is over, also if it ended with a yield. */
#ifndef HOSTS_LUA_JIT_RESETS_H
#define HOSTS_LUA_JIT_RESETS_H

#include <stdbool.h>

/* Once for each state with probes, in pairs. False if a call may go unseen. */
bool bplj_resets_follow(void);
void bplj_resets_forget(void);

#endif
