/* Wraps the standard functions that load code, so that it gets probes, and those that would show
 * them: string.dump and the debug library's view of upvalues. Also os.exit, which can drop frames.
 */
#ifndef HOSTS_LUA_JIT_LOADERS_H
#define HOSTS_LUA_JIT_LOADERS_H

#include "stock/state.h"

void bplj_wrap_loaders(bplua_state *state, lua_State *L);

#endif
