/* Finds the registered function of running code by its source and lines, which is all that the C
 * API tells. So an offset is a line, and functions that share both of their lines are one. */
#ifndef HOSTS_LUA_STOCK_API_FUNCTIONS_H
#define HOSTS_LUA_STOCK_API_FUNCTIONS_H

#include "stock/state.h"

/* `frame` has the fields of "S", of a Lua function. NULL if memory ran out. */
bp_function *bplua_function_of(bplua_state *state, lua_State *thread, lua_Debug *frame);

/* `frame` has the field of "l" too. */
static inline uint32_t bplua_offset_of(const lua_Debug *frame)
{
    return frame->currentline > frame->linedefined
               ? (uint32_t)(frame->currentline - frame->linedefined)
               : 0;
}

#endif
