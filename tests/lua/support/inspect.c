/* Lets a script see what is otherwise invisible by design: whether it runs with probes. */
#include "vm/vm.h"

#include "runner.h"

void runner_starting(lua_State *L)
{
    (void)L;
}

void runner_finished(void)
{
}

/* Returns whether the caller is counted, whether it is sampled, and the depth of the C stack. */
int runner_inspect(lua_State *L)
{
    lua_pushboolean(L, bplua_running_prototype(L->ci->previous)->blockpipe.shadow_distance != 0);
    lua_pushboolean(L, G(L)->blockpipe.vm->probes.samples);
    lua_pushinteger(L, (lua_Integer)(uintptr_t)__builtin_frame_address(0));
    return 3;
}
