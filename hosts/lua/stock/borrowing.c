#include "stock/borrowing.h"

#include <stdatomic.h>

enum { TELLTALE_COUNT = 0x5EEDB10C, MAX_COUNT_OFFSET = 256 };

static int *count_of(const bplua_borrowing *borrowing, lua_State *thread)
{
    return (int *)((char *)thread + borrowing->count_offset);
}

static void do_nothing(lua_State *L, lua_Debug *event)
{
    (void)L;
    (void)event;
}

/* The API gives a hook's period, but not how much of it is left. Every release has them side by
 * side. */
void bplua_borrowing_init(bplua_borrowing *borrowing, lua_State *spare)
{
    const int *words = (const int *)spare;
    lua_sethook(spare, do_nothing, LUA_MASKCOUNT, TELLTALE_COUNT);
    for (size_t index = 1; !borrowing->count_offset && index < MAX_COUNT_OFFSET / sizeof(int);
         index++) {
        if (words[index - 1] == TELLTALE_COUNT && words[index] == TELLTALE_COUNT)
            borrowing->count_offset = index * sizeof(int);
    }
    lua_sethook(spare, NULL, 0, 0);
}

bool bplua_borrow_hook(bplua_borrowing *borrowing, lua_State *thread)
{
    if (!borrowing->count_offset || borrowing->thread ||
        lua_gethook(thread) == borrowing->script_hook ||
        (lua_gethookmask(thread) & ~LUA_MASKRET) != LUA_MASKCOUNT)
        return false;
    borrowing->thread = thread;
    atomic_signal_fence(memory_order_seq_cst);
    borrowing->hook = lua_gethook(thread);
    borrowing->mask = lua_gethookmask(thread);
    borrowing->period = lua_gethookcount(thread);
    borrowing->count = *count_of(borrowing, thread);
    if (borrowing->count <= 0) /* it is just being called */
        borrowing->count = borrowing->period;
    return true;
}

lua_Hook bplua_return_hook(bplua_borrowing *borrowing, lua_Hook own, int event)
{
    lua_State *thread = borrowing->thread;
    lua_Hook due = NULL;
    if (thread && lua_gethook(thread) == own) {
        /* The signal may have come in the middle of the application's lua_sethook(). */
        int period = lua_gethookcount(thread) > 1 ? lua_gethookcount(thread) : borrowing->period;
        int mask =
            lua_gethookmask(thread) & LUA_MASKCALL ? borrowing->mask : lua_gethookmask(thread);
        int left = borrowing->count - (event == LUA_HOOKCOUNT);
        lua_sethook(thread, borrowing->hook, mask, period);
        *count_of(borrowing, thread) = left > 0 ? left : period;
        if (left <= 0 || (event == LUA_HOOKRET && mask & LUA_MASKRET))
            due = borrowing->hook;
    }
    atomic_signal_fence(memory_order_seq_cst);
    borrowing->thread = NULL;
    return due;
}
