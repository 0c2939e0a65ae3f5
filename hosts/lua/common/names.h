/* Lua functions have no names, so this finds the ones that their authors use: it reads, in the
 * enclosing function's code, where each new closure is stored. */
#ifndef HOSTS_LUA_COMMON_NAMES_H
#define HOSTS_LUA_COMMON_NAMES_H

#include <stdbool.h>

#include "common/layout.h"
#include "common/natives.h"

#define BPLUA_MAX_NESTING 256

typedef struct {
    const bplua_prototype *prototype;
    const char *name;  /* borrowed for the call */
    uint32_t position; /* among the functions that start on its line */
} bplua_named_function;

/* Returns whether to go on into the functions nested in this one. */
typedef bool bplua_name_visitor(void *user, const bplua_named_function *function);

/* Visits a loaded chunk's main function and those nested in it, in source order. The chunk may be
 * any bytes that lua_load() accepted. If memory runs out, names get less specific. */
void bplua_name_functions(const bplua_prototype *chunk, bplua_name_visitor *visit, void *user);

/* What the frame's caller calls its function, or NULL. `L` is any thread of the same state. */
const char *bplua_name_at_call(lua_State *L, const bplua_frame *frame);

#endif
