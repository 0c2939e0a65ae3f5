/* A function's basic blocks, lines and hash. They depend on its code alone, which may be any bytes
 * that lua_load() accepted. No provider or running state is needed. */
#ifndef HOSTS_LUA_COMMON_SCHEMA_H
#define HOSTS_LUA_COMMON_SCHEMA_H

#include "common/flow.h"
#include "common/layout.h"

/* False if memory ran out. Call bplua_schema_fini() either way. */
bool bplua_schema_init(bplua_schema *schema, const bplua_prototype *prototype);

/* Covers instructions and constants, but not lines or nested functions, so a function that only
 * moved keeps it. */
uint64_t bplua_code_hash(const bplua_prototype *prototype);

/* Registers the function with its schema. NULL if memory ran out. */
bp_function *bplua_register_function(bp_module *module, const bplua_prototype *prototype,
                                     const char *name, uint32_t position);

#endif
