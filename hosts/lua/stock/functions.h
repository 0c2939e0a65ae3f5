/* Finds the registered function of running code. Stock Lua does not say when code is loaded or
 * freed, so a function is known by its source's name, its lines and its hash. It is named by
 * compiling its source again, which also describes the neighbours that never ran. Without a source,
 * it is called what its caller calls it. */
#ifndef HOSTS_LUA_STOCK_FUNCTIONS_H
#define HOSTS_LUA_STOCK_FUNCTIONS_H

#include <blockpipe/provider.h>

#include "common/layout.h"

/* Zeroed but for the first two members, it is empty. */
typedef struct {
    bp_vm *vm;
    lua_State *main_thread;
    void *tree;
    struct bplua_known *latest; /* the tree's items, as a list */
    size_t count;
    struct bplua_recent *recent;
    bool is_approximate;
} bplua_functions;

/* Releases them all. Call it between samples, not during one. */
void bplua_functions_clear(bplua_functions *functions);

/* The same, if there are too many to keep. */
void bplua_functions_trim(bplua_functions *functions);

/* The Lua function that the frame runs, or NULL if memory ran out. */
bp_function *bplua_functions_find(bplua_functions *functions, const bplua_frame *frame);

/* Says that calls were missed, of the functions known now and of those still to come. */
void bplua_functions_mark_approximate(bplua_functions *functions);

#endif
