/* Which releases of Lua 5.4 the interpreter is built from, and how their internals differ. */
#ifndef HOSTS_LUA_VM_RELEASE_H
#define HOSTS_LUA_VM_RELEASE_H

#include "lua.h"

#define BPLUA_RELEASES "Blockpipe needs Lua 5.4.2, 5.4.4, 5.4.6 or a later 5.4"

#if LUA_VERSION_NUM != 504 || LUA_VERSION_RELEASE_NUM == 50405
_Static_assert(0, BPLUA_RELEASES);
#endif

#if LUA_VERSION_RELEASE_NUM < 50404
/* 5.4.2 gives its number as 50400, so only the text tells it from its neighbours. */
__extension__ _Static_assert(__builtin_strcmp(LUA_VERSION_RELEASE, "2") == 0, BPLUA_RELEASES);
#define l_likely(condition) __builtin_expect((condition) != 0, 1)
#define l_unlikely(condition) __builtin_expect((condition) != 0, 0)
#define completestate(global) ttisnil(&(global)->nilvalue)
#define BPLUA_CALLER_OF_NATIVES "luaD_precall"
#define BPLUA_COLLECTOR_RUNS(global) ((global)->gcrunning)
#define BPLUA_CLEAR_CLOSE_LIST(L) ((void)0)
/* It leaves a coroutine marked as suspended or failed while its __close methods run. */
#define BPLUA_MARK_RUNNING_TO_CLOSE(L) ((L)->status = LUA_OK)
#else
#define BPLUA_CALLER_OF_NATIVES "precallC"
#define BPLUA_COLLECTOR_RUNS(global) gcrunning(global)
#define BPLUA_CLEAR_CLOSE_LIST(L) ((L)->tbclist = (L)->stack)
#define BPLUA_MARK_RUNNING_TO_CLOSE(L) ((void)0)
#endif

#if LUA_VERSION_RELEASE_NUM < 50405
#define BPLUA_SLOT(member) (member)
#define BPLUA_FETCH_DECODES_A 1
#define BPLUA_DIVISION_SAVES_POSITION 0
#define BPLUA_HAS_CLOSETHREAD 0
#else
#define BPLUA_SLOT(member) (member).p
#define BPLUA_FETCH_DECODES_A 0
#define BPLUA_DIVISION_SAVES_POSITION 1
#define BPLUA_HAS_CLOSETHREAD 1
#endif

#endif
