/* Offers a state's allocations to sessions, and in Lua 5.4 its heap. stock/api/memory.c serves the
 * other releases. */
#ifndef HOSTS_LUA_MEMORY_WATCH_H
#define HOSTS_LUA_MEMORY_WATCH_H

#include "common/resume.h"
#include "memory/allocator.h"

typedef struct {
    /* Set by the host. */
    lua_State *main_thread;
    bp_sampler *sampler;
    const bplua_resume *(*resumes)(void *user); /* the innermost, or NULL */
    /* Called inside the allocator, so it must not allocate in the state. */
    void (*walk_stack)(void *user, bp_stack *stack);
    void (*interrupt)(void *user); /* as bplua_allocator_options has it */
    void *user;
    lua_Alloc (*standard_allocator)(void); /* as bplua_allocator_options has it */
    size_t uncounted_bytes;                /* that the host has taken out of Lua's own count */

    bp_vm *vm;
    bplua_allocator *allocator;
    bp_memory_probes probes;
    bool is_walking; /* for an allocation */
    bool is_closing;
    bool is_closed;
} bplua_memory;

/* `memory` must stay where it is. */
void bplua_memory_watch(bplua_memory *memory, bp_vm *vm);

/* Call it before the state frees its objects, which are then taken to be alive at its end. Calling
 * it again, or on one that is zeroed, does nothing. */
void bplua_memory_close(bplua_memory *memory);

#endif
