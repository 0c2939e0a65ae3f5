/* A thread has one hook. Applications such as HAProxy keep a count hook on theirs, as a watchdog,
 * so the module borrows it for a sample and gives it back with its count as it was. */
#ifndef HOSTS_LUA_STOCK_BORROWING_H
#define HOSTS_LUA_STOCK_BORROWING_H

#include <stdbool.h>
#include <stddef.h>

#include <lua.h>

/* Zeroed, it never borrows. */
typedef struct {
    size_t count_offset;        /* in a lua_State, of the instructions left before the hook */
    lua_Hook script_hook;       /* that of debug.sethook, which is left alone */
    lua_State *volatile thread; /* NULL unless a hook is borrowed */
    lua_Hook hook;
    int mask;
    int period;
    int count;
} bplua_borrowing;

/* `spare` is a thread that never runs. */
void bplua_borrowing_init(bplua_borrowing *borrowing, lua_State *spare);

/* Whether the caller may now set a hook of its own on the thread. Safe in a signal handler. */
bool bplua_borrow_hook(bplua_borrowing *borrowing, lua_State *thread);

#define BPLUA_NO_EVENT (-1)

/* Gives back what was borrowed, unless the application has set another hook since `own`. Returns
 * its hook if that would have been called for the thread's `event`. */
lua_Hook bplua_return_hook(bplua_borrowing *borrowing, lua_Hook own, int event);

#endif
