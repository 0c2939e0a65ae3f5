/* What libblockpipe-inject asks of the module that it has loaded. Both come from one build. */
#ifndef HOSTS_LUA_INJECT_PROTOCOL_H
#define HOSTS_LUA_INJECT_PROTOCOL_H

#include <stdbool.h>
#include <stddef.h>

struct lua_State;

typedef struct {
    void *state; /* NULL if the call's end is of no interest */
    int depth;
    bool is_outermost;
} bplua_entry;

typedef int bplua_writer(struct lua_State *L, const void *bytes, size_t size, void *user);

typedef struct {
    /* Loads the module into a state whose libraries are open. It raises no error. */
    void (*open)(struct lua_State *L);
    /* These bracket a call or a resume. */
    bplua_entry (*enter)(struct lua_State *L, bool is_protected);
    void (*leave)(struct lua_State *L, bplua_entry entry);
    /* A forked child with one thread is about to wait, perhaps before it has run any Lua. */
    void (*idle)(void);
    /* LuaJIT has just left a chunk on top of the stack, which this may replace. */
    void (*loaded)(struct lua_State *L);
    /* Dumps the function on top without its probes, and gives true; or false if it has none. */
    bool (*dump)(struct lua_State *L, bplua_writer *write, void *user, int *status);
} bplua_protocol;

#define BPLUA_PROTOCOL_SYMBOL "blockpipe_lua_protocol"

#endif
