/* Lua has one type for all tables, so they are told apart by their places in the graph. */
#ifndef SERVER_HEAP_LUA_TYPES_H
#define SERVER_HEAP_LUA_TYPES_H

#include "server/heap/graph.h"

/* If the heap is Lua's, renames each table after the field that holds its metatable, "Account", or
 * else after where it is held itself: "table cache", and "table cache[]" for that one's elements.
 * What no root leads to becomes "(garbage)". */
void heap_name_lua_types(heap_graph *graph);

#endif
