/* Stock Lua 5.4 makes a table without saving where it is, so the frame names an earlier line. */
#ifndef HOSTS_LUA_MEMORY_CONSTRUCTOR_H
#define HOSTS_LUA_MEMORY_CONSTRUCTOR_H

#include "common/layout.h"

/* For a thread that is in its allocator: the instruction after the constructor that it is running,
 * or NULL if it runs none. */
const uint32_t *bplua_find_constructor(lua_State *thread);

#endif
