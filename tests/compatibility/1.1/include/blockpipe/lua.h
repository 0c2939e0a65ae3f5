/* Optional controls for an application that links libblockpipe-lua in place of liblua. Without
 * them, the first lua_State opens the process's endpoint and every state can be attached to.
 * The rules at the top of provider.h hold here too. */
#ifndef BLOCKPIPE_LUA_H
#define BLOCKPIPE_LUA_H

#include <blockpipe/provider.h>

#ifdef __cplusplus
extern "C" {
#endif

struct lua_State;

/* Opens the endpoint with options of your own; the runtime's name, version and count modes are
 * filled in. A NULL `warn` prints to standard error if there is an output, or BLOCKPIPE_VERBOSE is
 * set. Fails with -EINVAL if `size` is not set, and with -EALREADY after the first lua_State or an
 * earlier call. Any thread. */
BP_API int bp_lua_start(const bp_provider_options *options);

/* The process's provider, opened if need be; NULL if that failed. Do not destroy it. Any thread. */
BP_API bp_provider *bp_lua_provider(void);

/* A state's VM and sampler, for regions and frame marks. NULL if the state cannot be profiled.
 * `L` is any of its coroutines. Use them on the thread that runs the state, until lua_close(). */
BP_API bp_vm *bp_lua_vm(struct lua_State *L);
BP_API bp_sampler *bp_lua_sampler(struct lua_State *L);

#ifdef __cplusplus
}
#endif

#endif
