/* A module for any Lua. As many programs do, it gives the state an allocator whose argument is a
 * context of its own. Its value is a function that says whether lua_getallocf() still gives that,
 * and whether the allocator has been called since the last time. */
#include <stdbool.h>
#include <stddef.h>

typedef struct lua_State lua_State;
typedef void *(*lua_Alloc)(void *user, void *block, size_t old_size, size_t size);
lua_Alloc lua_getallocf(lua_State *L, void **user);
void lua_setallocf(lua_State *L, lua_Alloc function, void *user);
void lua_pushboolean(lua_State *L, int value);
void lua_pushcclosure(lua_State *L, int (*function)(lua_State *L), int upvalue_count);

typedef struct {
    lua_Alloc original;
    void *original_user;
    bool was_called;
} context;

static context own;

static void *allocate(void *user, void *block, size_t old_size, size_t size)
{
    context *self = user;
    self->was_called = true;
    return self->original(self->original_user, block, old_size, size);
}

static int is_intact(lua_State *L)
{
    void *user = NULL;
    lua_getallocf(L, &user);
    lua_pushboolean(L, user == &own && own.was_called);
    own.was_called = false;
    return 1;
}

__attribute__((visibility("default"))) int luaopen_own_allocator(lua_State *L)
{
    own.original = lua_getallocf(L, &own.original_user);
    lua_setallocf(L, allocate, &own);
    lua_pushcclosure(L, is_intact, 0);
    return 1;
}
