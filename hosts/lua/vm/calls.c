/* Wraps the ways into and out of running Lua code. The build renames Lua's own functions. */
#include "vm/dispatch.h"

#include <errno.h>

#include "vm/vm.h"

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

/* A call with a continuation may yield, and so never come back to its wrapper. It is always inside
 * a resume, though, and so never the outermost. */
void lua_callk(lua_State *L, int nargs, int nresults, lua_KContext ctx, lua_KFunction k)
{
    bplua_state_fields *state = &G(L)->blockpipe;
    if (l_likely(state->is_entered || L->errorJmp)) {
        bplua_original_callk(L, nargs, nresults, ctx, k);
        return;
    }
    enter(state);
    bplua_original_callk(L, nargs, nresults, ctx, k);
    leave(state);
}

int lua_pcallk(lua_State *L, int nargs, int nresults, int errfunc, lua_KContext ctx,
               lua_KFunction k)
{
    bplua_state_fields *state = &G(L)->blockpipe;
    if (l_likely(state->is_entered))
        return bplua_original_pcallk(L, nargs, nresults, errfunc, ctx, k);
    enter(state);
    int status = bplua_original_pcallk(L, nargs, nresults, errfunc, ctx, k);
    leave(state);
    return status;
}

int lua_resume(lua_State *L, lua_State *from, int narg, int *nres)
{
    bplua_state_fields *state = &G(L)->blockpipe;
    bplua_resume resume = {L, state->resumes};
    bool is_outermost = !state->is_entered;
    if (l_unlikely(is_outermost))
        enter(state);
    state->resumes = &resume;
    int status = bplua_original_resume(L, from, narg, nres);
    state->resumes = resume.outer;
    if (l_unlikely(is_outermost))
        leave(state);
    return status;
}

void bplua_native_returned(lua_State *L)
{
    bplua_vm *vm = G(L)->blockpipe.vm;
    /* ldo.c also takes the lock where a resume begins. */
    if (!vm || L->status != LUA_OK || L->ci == &L->base_ci)
        return;
    int saved_errno = errno;
    vm->position = bplua_saved_position(L);
    if (vm->probes.samples)
        bp_sampler_native_returned(vm->sampler);
    if (BPLUA_LOAD(G(L)->blockpipe.attention) & BPLUA_INTERRUPTED)
        bp_vm_poll(vm->handle);
    vm->position.thread = NULL;
    errno = saved_errno;
}
