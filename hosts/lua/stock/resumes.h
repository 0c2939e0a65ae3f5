/* The resumes in progress, for the signal handler and for stack walks.
 *
 * An error that C code raises on an outer thread jumps over a resume, which then never ends. So
 * nothing here lives on the C stack, and each coroutine is kept from the collector until it has
 * been taken off. */
#ifndef HOSTS_LUA_STOCK_RESUMES_H
#define HOSTS_LUA_STOCK_RESUMES_H

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "common/resume.h"
#include "stock/slots.h"

#define BPLUA_MAX_RESUMES 200 /* Lua's own limit; any that are deeper go unseen */

typedef struct {
    volatile sig_atomic_t depth;
    lua_State *keeper;   /* never runs; its stack holds the coroutines */
    uint32_t thread_tag; /* 0 where slots.h does not hold, so that the C API must do */
    bool (*is_resumer)(lua_CFunction function);
    bplua_resume links[1 + BPLUA_MAX_RESUMES]; /* the first is the main thread */
} bplua_resumes;

/* `keeper` has room for BPLUA_MAX_RESUMES values. False if `uses_slots`, and this Lua does not
 * match slots.h. May raise a memory error. */
bool bplua_resumes_init(bplua_resumes *resumes, lua_State *main_thread, lua_State *keeper,
                        bool uses_slots);

/* For LuaJIT. False if the coroutine cannot be kept. */
bool bplua_resumes_keep_slowly(bplua_resumes *resumes, lua_State *coroutine);

/* Takes off what errors have jumped over, as far as the running thread's frames tell. */
void bplua_resumes_repair(bplua_resumes *resumes, lua_State *running);

static inline const bplua_resume *bplua_resumes_innermost(const bplua_resumes *resumes)
{
    return &resumes->links[resumes->depth];
}

/* Returns the depth to come back to. The C API would double the cost of this. */
static inline int bplua_resumes_enter(bplua_resumes *resumes, lua_State *L, lua_State *coroutine)
{
    int depth = resumes->depth;
    if (__builtin_expect(resumes->links[depth].thread != L, 0)) {
        bplua_resumes_repair(resumes, L);
        depth = resumes->depth;
    }
    if (depth == BPLUA_MAX_RESUMES)
        return depth;
    if (LUA_VERSION_NUM > 501 || resumes->thread_tag)
        *((bplua_thread_head *)resumes->keeper)->top++ =
            (bplua_slot){{coroutine}, resumes->thread_tag};
    else if (!bplua_resumes_keep_slowly(resumes, coroutine))
        return depth;
    resumes->links[depth + 1].thread = coroutine;
    atomic_signal_fence(memory_order_release);
    resumes->depth = depth + 1;
    return depth;
}

static inline void bplua_resumes_leave(bplua_resumes *resumes, int depth)
{
    int ended = resumes->depth - depth;
    if (ended <= 0)
        return;
    resumes->depth = depth;
    if (LUA_VERSION_NUM > 501 || resumes->thread_tag)
        ((bplua_thread_head *)resumes->keeper)->top -= ended;
    else
        lua_pop(resumes->keeper, ended);
}

#endif
