#include "stock/resumes.h"

#define MAX_FRAMES_SEARCHED 256

static int do_nothing(lua_State *L)
{
    (void)L;
    return 0;
}

/* Gives the tag of a thread, or 0. No pointer is followed before it is known to be one. */
static uint32_t test_slots(lua_State *spare)
{
    const bplua_slot *slot = bplua_top_of(spare);
    lua_pushthread(spare);
    bool matches = bplua_top_of(spare) == slot + 1 && slot->as.object == spare;
    uint32_t tag = matches ? slot->tag & 0xFF : 0;
    lua_pushcclosure(spare, do_nothing, 1);
    const bplua_closure_head *closure = lua_topointer(spare, -1);
    matches = matches && closure->function == do_nothing && closure->upvalues[0].as.object == spare;
    lua_pop(spare, 1);
    return matches ? tag : 0;
}

bool bplua_resumes_init(bplua_resumes *resumes, lua_State *main_thread, lua_State *keeper,
                        bool uses_slots)
{
    resumes->keeper = keeper;
    resumes->thread_tag = uses_slots ? test_slots(keeper) : 0;
    resumes->links[0].thread = main_thread;
    for (int depth = 1; depth <= BPLUA_MAX_RESUMES; depth++)
        resumes->links[depth].outer = &resumes->links[depth - 1];
    return !uses_slots || resumes->thread_tag;
}

bool bplua_resumes_keep_slowly(bplua_resumes *resumes, lua_State *coroutine)
{
    if (lua_status(coroutine) > LUA_YIELD || !lua_checkstack(coroutine, 1))
        return false;
    lua_pushthread(coroutine);
    lua_xmove(coroutine, resumes->keeper, 1);
    return true;
}

/* A thread can run in the middle of its own resume, when C code calls back on it. */
static bool is_resuming(const bplua_resumes *resumes, lua_State *running)
{
    lua_Debug caller;
    bool is_found = false;
    for (int level = 1; !is_found && resumes->is_resumer && level < MAX_FRAMES_SEARCHED &&
                        lua_getstack(running, level, &caller) && lua_checkstack(running, 1);
         level++) {
        lua_getinfo(running, "f", &caller);
        is_found = resumes->is_resumer(lua_tocfunction(running, -1));
        lua_pop(running, 1);
    }
    return is_found;
}

void bplua_resumes_repair(bplua_resumes *resumes, lua_State *running)
{
    int depth = resumes->depth;
    while (depth >= 0 && resumes->links[depth].thread != running)
        depth--;
    if (depth >= 0 && depth < resumes->depth && !is_resuming(resumes, running))
        bplua_resumes_leave(resumes, depth);
}
