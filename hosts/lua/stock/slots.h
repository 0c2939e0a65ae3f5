/* The little that the module's coroutine.resume needs in order to cost no more than Lua's own. All
 * releases from 5.1 to 5.5 lay these out alike, and bplua_resumes_init() tests that. */
#ifndef HOSTS_LUA_STOCK_SLOTS_H
#define HOSTS_LUA_STOCK_SLOTS_H

#include <stdint.h>

#include <lua.h>

/* A value on a stack, or an upvalue of a C function. */
typedef struct {
    union {
        void *object;
        lua_Number number;
    } as;
    uint32_t tag;
} bplua_slot;

typedef struct {
    const void *next_object;
    uint8_t marks[5];
    bplua_slot *top; /* the first free slot of its stack */
} bplua_thread_head;

typedef struct {
    const void *next_object;
    uint8_t marks[4];
    const void *links[LUA_VERSION_NUM == 501 ? 2 : 1];
    lua_CFunction function;
    bplua_slot upvalues[];
} bplua_closure_head;

static inline bplua_slot *bplua_top_of(lua_State *L)
{
    return ((bplua_thread_head *)L)->top;
}

/* An upvalue of the running C function, which has pushed nothing yet. */
static inline void *bplua_upvalue_object(lua_State *L, int argument_count, int upvalue)
{
    const bplua_closure_head *closure = bplua_top_of(L)[-argument_count - 1].as.object;
    return closure->upvalues[upvalue - 1].as.object;
}

#endif
