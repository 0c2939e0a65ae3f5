#include "memory/allocator.h"

#include <stdlib.h>

struct bplua_allocator {
    bp_allocations *allocations; /* `&unwatched` while no session asks */
    lua_Alloc original;
    void *original_user;
    lua_State *L;
    bplua_allocator_options options;
    bool is_in_chain;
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
        return self->original(self->original_user, block, old_size, size);
    }
    const bplua_allocator_options *host = &self->options;
    bool is_sampled = bp_allocations_count_down(allocations, 0);
    bool is_walked = is_sampled && host->can_walk && host->can_walk(host->user, block);
    if (is_walked) {
        bplua_allocator_settle(self);
        bp_allocations_walk(allocations);
    }
    void *moved = self->original(self->original_user, block, old_size, size);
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
    return self->original(self->original_user, block, old_size, size);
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
    if (self->original_user || !self->options.standard_allocator ||
        self->original != self->options.standard_allocator())
        return false;
    void *theirs = self->original(NULL, NULL, 0, TRIAL_SIZE);
    uintptr_t address = (uintptr_t)theirs;
    self->original(NULL, theirs, theirs ? TRIAL_SIZE : 0, 0);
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
    void *user = NULL;
    lua_Alloc current = lua_getallocf(self->L, &user);
    self->allocations = allocations ? allocations : &unwatched;
    if (allocations && !self->is_in_chain) {
        self->original = current;
        self->original_user = user;
        self->is_in_chain = true;
        lua_setallocf(self->L, may_go_directly(self) ? reallocate_directly : reallocate, self);
    } else if (!allocations && user == self) {
        self->is_in_chain = false;
        lua_setallocf(self->L, self->original, self->original_user);
    }
}

void bplua_allocator_destroy(bplua_allocator *self)
{
    if (!self)
        return;
    bplua_allocator_switch(self, NULL);
    /* From 5.5 on, a long string keeps the allocator that made it, until the state is gone. */
    if (!self->is_in_chain && LUA_VERSION_NUM < 505)
        free(self);
}
