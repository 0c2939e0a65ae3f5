/* Looks at a whole state, between two of its instructions. In one that is closing, what the main
 * chunk left on the stack still counts as held. */
#ifndef HOSTS_LUA_MEMORY_HEAP_H
#define HOSTS_LUA_MEMORY_HEAP_H

#include <blockpipe/memory.h>

#include <lua.h>

/* Lists every object, garbage too, so that the sizes add up to Lua's own count. */
void bplua_list_heap(lua_State *L, bp_heap *heap, bool is_closing, size_t uncounted_bytes);

/* Reports the sampled blocks that nothing reaches as freed, which the collector may take long to
 * find. */
void bplua_report_garbage(lua_State *L, bp_allocations *allocations, bool is_closing);

#endif
