/* C functions, named after the library or metatable that holds them: string.rep, file:read. */
#ifndef HOSTS_LUA_COMMON_NATIVES_H
#define HOSTS_LUA_COMMON_NATIVES_H

#include <blockpipe/provider.h>

#include "common/layout.h"

/* The search neither allocates in the Lua heap nor raises errors, but needs this much stack. */
#define BPLUA_NATIVE_SEARCH_SLOTS 10

typedef struct {
    uintptr_t address;
    bp_function *function; /* NULL if its time is its caller's */
    char name[];           /* empty if none was found */
} bplua_native;

/* Zeroed, it is empty. The functions stay registered for as long as their VM lives. */
typedef struct {
    bp_module *module;
    void *tree;
} bplua_natives;

void bplua_natives_fini(bplua_natives *natives);

/* The C function that the frame runs, or NULL if memory ran out. `search` is any thread of the same
 * state. */
const bplua_native *bplua_natives_find(bplua_natives *natives, bp_vm *vm, lua_State *search,
                                       const bplua_frame *frame);

#endif
