#include "memory/allocator.h"

#include <stdlib.h>

#include "memory/chain.h"

struct bplua_allocator {
    bp_allocations *allocations; /* `&unwatched` while no session asks */
    bplua_chain_link link;
    lua_State *L;
    bplua_allocator_options options;
};

/* It spares every allocation a test. Nothing is ever in it, and its countdown means nothing. */
static bp_allocations unwatched = {0};

/* For a new block, Lua passes the type of the object in place of the old size. */
static const char *type_of(const void *block, size_t old_size)
{
    static const char *const names[] = {[LUA_TSTRING] = "string",
                                        [LUA_TTABLE] = "table",
                                        [LUA_TFUNCTION] = "function",
                                        [LUA_TUSERDATA] = "userdata",
                                        [LUA_TTHREAD] = "thread"};
    return !block && old_size <= LUA_TTHREAD ? names[old_size] : NULL;
}

void bplua_allocator_settle(bplua_allocator *self)
{
    while (self && self->allocations != &unwatched &&
           bp_allocations_settle(self->allocations, self->options.sampler))
        continue;
}

/* The walk comes first, since it may read the table whose array is about to move. */
static __attribute__((noinline)) void *reallocate_slowly(bplua_allocator *self, void *block,
                                                         size_t old_size, size_t size)
{
    bp_allocations *allocations = self->allocations;
    if (allocations == &unwatched) {
        unwatched.countdown = INT64_MAX;
        return self->link.original(self->link.original_user, block, old_size, size);
    }
    const bplua_allocator_options *host = &self->options;
    bool is_sampled = bp_allocations_count_down(allocations, 0);
    bool is_walked = is_sampled && host->can_walk && host->can_walk(host->user, block);
    if (is_walked) {
        bplua_allocator_settle(self);
        bp_allocations_walk(allocations);
    }
    void *moved = self->link.original(self->link.original_user, block, old_size, size);
    if (block && (moved || size == 0))
        bp_allocations_remove(allocations, block);
    if (is_walked)
        bp_allocations_add(allocations, host->sampler, moved, size, type_of(block, old_size));
    else if (is_sampled &&
             bp_allocations_defer(allocations, moved, size, type_of(block, old_size)) &&
             host->interrupt)
        host->interrupt(host->user);
    return moved;
}

static void *reallocate(void *user, void *block, size_t old_size, size_t size)
{
    bplua_allocator *self = user;
    bp_allocations *allocations = self->allocations;
    if (bp_allocations_count_down(allocations, size) ||
        (block && bp_allocations_may_hold(allocations, block)))
        return reallocate_slowly(self, block, old_size, size);
    return self->link.original(self->link.original_user, block, old_size, size);
}

/* Going round the standard allocator and realloc() saves more than the sampling costs. */
static void *reallocate_directly(void *user, void *block, size_t old_size, size_t size)
{
    bplua_allocator *self = user;
    if (size == 0 && !bp_allocations_may_hold(self->allocations, block)) {
        free(block);
        return NULL;
    }
    if (block)
        return reallocate(user, block, old_size, size);
    if (bp_allocations_count_down(self->allocations, size))
        return reallocate_slowly(self, block, old_size, size);
    return size > 0 ? malloc(size) : NULL;
}

/* A program may have linked Lua to another malloc(). Only the same one gives a freed block back. */
static bool may_go_directly(const bplua_allocator *self)
{
    enum { TRIAL_SIZE = 200 };
    void *user = NULL;
    lua_Alloc original = lua_getallocf(self->L, &user);
    if (user || !self->options.standard_allocator || original != self->options.standard_allocator())
        return false;
    void *theirs = original(NULL, NULL, 0, TRIAL_SIZE);
    uintptr_t address = (uintptr_t)theirs;
    original(NULL, theirs, theirs ? TRIAL_SIZE : 0, 0);
    void *volatile ours = malloc(TRIAL_SIZE);
    bool is_same = address && (uintptr_t)ours == address;
    free(ours);
    return is_same;
}

bplua_allocator *bplua_allocator_create(lua_State *L, const bplua_allocator_options *options)
{
    bplua_allocator *self = malloc(sizeof *self);
    if (self)
        *self = (bplua_allocator){.allocations = &unwatched, .L = L, .options = *options};
    return self;
}

/* An allocator that the program has put on top goes on calling ours, which then only passes on. */
void bplua_allocator_switch(bplua_allocator *self, bp_allocations *allocations)
{
    self->allocations = allocations ? allocations : &unwatched;
    if (!allocations)
        bplua_chain_leave(&self->link, self->L);
    else if (!self->link.is_in_chain)
        bplua_chain_join(&self->link, self->L,
                         may_go_directly(self) ? reallocate_directly : reallocate, self);
}

void bplua_allocator_destroy(bplua_allocator *self)
{
    if (!self)
        return;
    bplua_allocator_switch(self, NULL);
    /* From 5.5 on, a long string keeps the allocator that made it, until the state is gone. */
    if (LUA_VERSION_NUM < 505 && bplua_chain_link_fini(&self->link))
        free(self);
}
