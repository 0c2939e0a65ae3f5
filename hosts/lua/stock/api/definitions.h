/* Finds a chunk's functions in its source, and names each after the place where its definition
 * stores it, as common/names.h does from Lua 5.4's bytecode. */
#ifndef HOSTS_LUA_STOCK_API_DEFINITIONS_H
#define HOSTS_LUA_STOCK_API_DEFINITIONS_H

#include "base/array.h"
#include "common/natives.h"
#include "common/source.h"

typedef struct {
    uint32_t first_line; /* as lua_getinfo() gives them */
    uint32_t last_line;
    uint64_t text_hash;
    char name[BPLUA_NAME_SIZE];
} bplua_definition;

/* The main chunk comes first, with 0 as its first line, and then the others as they start. */
typedef BP_ARRAY(bplua_definition) bplua_definitions;

/* Empty if there is no source, or memory ran out. */
bplua_definitions bplua_find_definitions(const bplua_source *source, const char *chunk_name);

#endif
