/* Reads a state's frames and finds their functions. There are two readers, of which the build takes
 * one: structs/ reads Lua 5.4's own, and so describes code as blockpipe-lua does; api/ has only the
 * C API, and serves every other release. */
#ifndef HOSTS_LUA_STOCK_FRAMES_H
#define HOSTS_LUA_STOCK_FRAMES_H

#include "common/source.h"
#include "stock/state.h"

/* Whether the reader can work with the running Lua. */
bool bplua_frames_are_readable(lua_State *L);

/* The function that a frame of `thread` runs. NULL for a C function, and if memory ran out, which
 * marks the counts as approximate. */
bp_function *bplua_frames_function(bplua_state *state, lua_State *thread, lua_Debug *frame);

/* For a frame of a Lua function with the fields of "Sl": how the function is known, and where in it
 * the frame is. It does not allocate. */
bplua_identity bplua_frames_identify(const lua_Debug *frame, uint32_t *offset);

/* Registers the functions that are found in a chunk's source, and adds them to `known`. */
void bplua_frames_learn_source(const bplua_state *state, bplua_known *known,
                               const bplua_source *source, const char *chunk_name);

/* Pushes the thread's frames from `level` on, then those of the threads that resumed it. */
void bplua_frames_walk(bplua_state *state, lua_State *thread, int level, bp_stack *stack);

#endif
