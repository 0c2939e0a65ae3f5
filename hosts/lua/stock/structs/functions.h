/* Finds the registered function of running code. It is named by compiling its source again, which
 * also describes the neighbours that never ran. Without a source, it is called what its caller
 * calls it. */
#ifndef HOSTS_LUA_STOCK_STRUCTS_FUNCTIONS_H
#define HOSTS_LUA_STOCK_STRUCTS_FUNCTIONS_H

#include "common/layout.h"
#include "stock/state.h"

/* The Lua function that the frame runs, or NULL if memory ran out. `user` is the bplua_state. */
bp_function *bplua_function_of(void *user, const bplua_frame *frame);

#endif
