/* Reads a state's frames and finds their functions. There are two readers, of which the build takes
 * one: structs/ reads Lua 5.4's own, and so describes code as blockpipe-lua does; api/ has only the
 * C API, and serves every other release. */
#ifndef HOSTS_LUA_STOCK_FRAMES_H
#define HOSTS_LUA_STOCK_FRAMES_H

#include "stock/state.h"

/* Whether the reader can work with the running Lua. */
bool bplua_frames_are_readable(lua_State *L);

/* The function that a frame of `thread` runs. NULL for a C function, and if memory ran out, which
 * marks the counts as approximate. */
bp_function *bplua_frames_function(bplua_state *state, lua_State *thread, lua_Debug *frame);

/* Pushes the thread's frames from `level` on, then those of the threads that resumed it. */
void bplua_frames_walk(bplua_state *state, lua_State *thread, int level, bp_stack *stack);

#endif
