/* The module `blockpipe.busted`. As busted's helper, it gives each test's counts its name. */
#ifndef HOSTS_LUA_COMMON_BUSTED_H
#define HOSTS_LUA_COMMON_BUSTED_H

#include <lua.h>

#define BPLUA_BUSTED_MODULE "blockpipe.busted"

int bplua_open_busted(lua_State *L);

/* Puts it into package.preload, which is on top. Under `coverage --by-test` it then also loads
 * itself with busted, which leaves that one's single --helper to the project. */
void bplua_preload_busted(lua_State *L);

#endif
