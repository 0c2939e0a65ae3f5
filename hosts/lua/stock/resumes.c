#include "stock/resumes.h"

#include <lauxlib.h>

void bplua_resumes_init(bplua_resumes *resumes, lua_State *L, lua_State *main_thread)
{
    lua_State *keeper = lua_newthread(L);
    if (!lua_checkstack(keeper, BPLUA_MAX_RESUMES))
        luaL_error(L, "not enough memory");
    resumes->keeper = (bplua_thread *)keeper;
    resumes->links[0].thread = main_thread;
    for (int depth = 1; depth <= BPLUA_MAX_RESUMES; depth++)
        resumes->links[depth].outer = &resumes->links[depth - 1];
}

/* A thread can run in the middle of its own resume, when C code calls back on it. */
static bool is_resuming(const bplua_resumes *resumes, lua_State *running)
{
    lua_Debug caller;
    if (!lua_getstack(running, 1, &caller))
        return false;
    for (const bplua_frame *frame = (const bplua_frame *)caller.i_ci; frame;
         frame = frame->caller) {
        if (resumes->is_resumer(bplua_frame_c_function(frame)))
            return true;
    }
    return false;
}

void bplua_resumes_repair(bplua_resumes *resumes, lua_State *running)
{
    int depth = resumes->depth;
    while (depth >= 0 && resumes->links[depth].thread != running)
        depth--;
    if (depth >= 0 && depth < resumes->depth && !is_resuming(resumes, running))
        bplua_resumes_leave(resumes, depth);
}
