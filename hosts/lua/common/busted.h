/* The module `blockpipe.busted`. As busted's helper, it gives each test's counts its name. */
#ifndef HOSTS_LUA_COMMON_BUSTED_H
#define HOSTS_LUA_COMMON_BUSTED_H

#include <lua.h>

#define BPLUA_BUSTED_MODULE "blockpipe.busted"

int bplua_open_busted(lua_State *L);

#endif
