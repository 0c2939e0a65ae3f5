/* Wraps the ways into the garbage collector. The build renames Lua's own functions. */
#include "vm/memory.h"

#include "lgc.h"

#include "vm/dispatch.h"
#include "vm/sampling.h"

void bplua_original_step(lua_State *L);
void bplua_original_fullgc(lua_State *L, int is_emergency);
void bplua_original_close(lua_State *L);

static const bplua_resume *resumes(void *user)
{
    const bplua_vm *vm = user;
    return G(vm->main_thread)->blockpipe.resumes;
}

static void interrupt(void *user)
{
    const bplua_vm *vm = user;
    bplua_dispatch_interrupt(&G(vm->main_thread)->blockpipe);
}

void bplua_watch_memory(bplua_vm *vm)
{
    vm->memory = (bplua_memory){vm->main_thread,  vm->sampler, resumes,
                                bplua_walk_stack, interrupt,   .user = vm};
    bplua_memory_watch(&vm->memory, vm->handle);
}

/* Gives 0 unless the pause is to be reported. One that a finalizer causes is part of the first. */
static uint64_t begin_pause(lua_State *L)
{
    bplua_vm *vm = G(L)->blockpipe.vm;
    if (!vm || !vm->memory.probes.pauses || vm->is_collecting)
        return 0;
    uint64_t begun = bp_pause_begin(vm->handle);
    vm->is_collecting = begun != 0;
    return begun;
}

static void end_pause(lua_State *L, uint64_t begun)
{
    bplua_vm *vm = G(L)->blockpipe.vm;
    if (!begun)
        return;
    vm->is_collecting = false;
    bp_pause_end(vm->handle, vm->sampler, begun);
}

void luaC_step(lua_State *L)
{
    uint64_t begun = BPLUA_COLLECTOR_RUNS(G(L)) ? begin_pause(L) : 0;
    bplua_original_step(L);
    end_pause(L, begun);
}

void luaC_fullgc(lua_State *L, int isemergency)
{
    uint64_t begun = begin_pause(L);
    bplua_original_fullgc(L, isemergency);
    end_pause(L, begun);
}

void lua_close(lua_State *L)
{
    if (G(L)->blockpipe.vm)
        bplua_memory_close(&G(L)->blockpipe.vm->memory);
    bplua_original_close(L);
}
