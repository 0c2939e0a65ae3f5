/* Puts a function before a state's allocator.
 *
 * Many programs keep their own context in the allocator's argument, and fetch it with
 * lua_getallocf(). So that argument stays, and a *relay* gives the function its own. */
#ifndef HOSTS_LUA_MEMORY_CHAIN_H
#define HOSTS_LUA_MEMORY_CHAIN_H

#include <stdbool.h>

#include <lua.h>

/* Starts zeroed. */
typedef struct {
    lua_Alloc original; /* to which the function passes on */
    void *original_user;
    lua_Alloc installed;
    void *installed_user;
    struct bplua_relay *relay;
    bool is_in_chain;
} bplua_chain_link;

void bplua_chain_join(bplua_chain_link *link, lua_State *L, lua_Alloc function, void *user);

/* Does nothing under an allocator that the program has put on top, which goes on calling ours. */
void bplua_chain_leave(bplua_chain_link *link, lua_State *L);

/* False if it is still in the chain. Its function, and what that reads, must then stay for good. */
bool bplua_chain_link_fini(bplua_chain_link *link);

/* Whether that has happened in this process. */
bool bplua_chain_has_stuck_link(void);

#endif
