/* Compiled ahead of each file of the module. Not every Lua has these functions, and a module that
 * asks for a missing one does not load far enough to say which Lua it needs. */
#ifndef HOSTS_LUA_STOCK_WEAK_H
#define HOSTS_LUA_STOCK_WEAK_H

#ifdef __clang__ /* most files use few of them */
#pragma clang system_header
#endif

#pragma weak luaL_checkversion_
#pragma weak luaL_loadbuffer
#pragma weak luaL_loadbufferx
#pragma weak luaL_loadfile
#pragma weak luaL_register
#pragma weak lua_call
#pragma weak lua_callk
#pragma weak lua_closethread
#pragma weak lua_copy
#pragma weak lua_cpcall
#pragma weak lua_getglobal
#pragma weak lua_ident
#pragma weak lua_insert
#pragma weak lua_newuserdata
#pragma weak lua_newuserdatauv
#pragma weak lua_objlen
#pragma weak lua_getfenv
#pragma weak lua_pcall
#pragma weak lua_pcallk
#pragma weak lua_rawgetp
#pragma weak lua_rawsetp
#pragma weak lua_remove
#pragma weak lua_replace
#pragma weak lua_resetthread
#pragma weak lua_rotate
#pragma weak lua_setfenv
#pragma weak lua_setlevel
#pragma weak lua_tointeger
#pragma weak lua_tointegerx
#pragma weak lua_tonumber
#pragma weak lua_tonumberx
#pragma weak lua_warning

#endif
