/* Wraps the ways into and out of running Lua code. The build renames Lua's own functions. */
#include "vm/dispatch.h"

#include <errno.h>

#include "vm/blocked.h"
#include "vm/call_reports.h"

void bplua_original_callk(lua_State *L, int argument_count, int result_count, lua_KContext context,
                          lua_KFunction continuation);
int bplua_original_pcallk(lua_State *L, int argument_count, int result_count, int handler,
                          lua_KContext context, lua_KFunction continuation);
int bplua_original_resume(lua_State *L, lua_State *from, int argument_count, int *result_count);

static void enter(bplua_state_fields *state)
{
    state->is_entered = true;
    if (!state->vm)
        return;
    int saved_errno = errno;
    if (state->vm->alarm)
        bplua_alarm_move_here(state->vm->alarm);
    if (BPLUA_LOAD(state->attention) & BPLUA_INTERRUPTED)
        bp_vm_poll(state->vm->handle);
    bp_sampler_enter_vm(state->sampler);
    errno = saved_errno;
}

static void leave(bplua_state_fields *state)
{
    state->is_entered = false;
    if (!state->vm)
        return;
    int saved_errno = errno;
    bp_sampler_leave_vm(state->sampler);
    errno = saved_errno;
}

/* The outermost calls are kept out of line, so that the others need no frame of their own. */
static __attribute__((noinline)) void call_from_outside(lua_State *L, int argument_count,
                                                        int result_count)
{
    enter(&G(L)->blockpipe);
    bplua_original_callk(L, argument_count, result_count, 0, NULL);
    leave(&G(L)->blockpipe);
}

/* Only a call inside a resume can yield, so the outermost needs no continuation. */
void lua_callk(lua_State *L, int nargs, int nresults, lua_KContext ctx, lua_KFunction k)
{
    if (l_likely(G(L)->blockpipe.is_entered || L->errorJmp))
        bplua_original_callk(L, nargs, nresults, ctx, k);
    else
        call_from_outside(L, nargs, nresults);
}

static __attribute__((noinline)) int pcall_from_outside(lua_State *L, int argument_count,
                                                        int result_count, int handler)
{
    enter(&G(L)->blockpipe);
    int status = bplua_original_pcallk(L, argument_count, result_count, handler, 0, NULL);
    leave(&G(L)->blockpipe);
    return status;
}

int lua_pcallk(lua_State *L, int nargs, int nresults, int errfunc, lua_KContext ctx,
               lua_KFunction k)
{
    if (l_likely(G(L)->blockpipe.is_entered))
        return bplua_original_pcallk(L, nargs, nresults, errfunc, ctx, k);
    return pcall_from_outside(L, nargs, nresults, errfunc);
}

static __attribute__((noinline)) int resume_from_outside(lua_State *L, lua_State *from,
                                                         int argument_count, int *result_count)
{
    enter(&G(L)->blockpipe);
    int status = lua_resume(L, from, argument_count, result_count);
    leave(&G(L)->blockpipe);
    return status;
}

int lua_resume(lua_State *L, lua_State *from, int narg, int *nres)
{
    bplua_state_fields *state = &G(L)->blockpipe;
    bplua_resume resume = {L, state->resumes};
    if (l_unlikely(!state->is_entered))
        return resume_from_outside(L, from, narg, nres);
    state->resumes = &resume;
    if (l_unlikely(BPLUA_LOAD(state->attention) & BPLUA_REPORTING_CALLS))
        bplua_report_resume(L);
    int status = bplua_original_resume(L, from, narg, nres);
    if (l_unlikely(BPLUA_LOAD(state->attention) & BPLUA_REPORTING_CALLS))
        bplua_report_unwinding(L, &L->base_ci);
    state->resumes = resume.outer;
    return status;
}
