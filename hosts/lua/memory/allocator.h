/* Samples a state's allocations, by standing between it and its allocator for as long as a session
 * asks for them. It needs nothing but the C API, of any release. */
#ifndef HOSTS_LUA_MEMORY_ALLOCATOR_H
#define HOSTS_LUA_MEMORY_ALLOCATOR_H

#include <blockpipe/memory.h>

#include <lua.h>

typedef struct {
    bp_sampler *sampler;
    /* Whether the stack can be walked just before this block is resized; NULL means never. */
    bool (*can_walk)(void *user, const void *block);
    /* Optional, for when it could not: makes the host call bplua_allocator_settle() soon. */
    void (*interrupt)(void *user);
    void *user;
    /* Optional: the allocator of luaL_newstate(), which does no more than call the C library. */
    lua_Alloc (*standard_allocator)(void);
} bplua_allocator_options;

typedef struct bplua_allocator bplua_allocator;

/* NULL if memory ran out. */
bplua_allocator *bplua_allocator_create(lua_State *L, const bplua_allocator_options *options);

/* The state must still be open. */
void bplua_allocator_destroy(bplua_allocator *self);

/* Reports to `allocations` from now on, or to nobody. */
void bplua_allocator_switch(bplua_allocator *self, bp_allocations *allocations);

/* Gives the present stack to the samples that have none yet. `self` may be NULL. */
void bplua_allocator_settle(bplua_allocator *self);

#endif
