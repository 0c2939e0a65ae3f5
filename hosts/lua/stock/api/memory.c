/* Allocations without a look at Lua's structs. The stack cannot be walked inside the allocator, so
 * a sampled block gets that of the next instruction. */
#include "memory/watch.h"

static void switch_memory(void *user, const bp_memory_probes *probes)
{
    bplua_memory *memory = user;
    if (memory->is_closing)
        return;
    bplua_allocator_settle(memory->allocator);
    if (probes->allocations && !memory->allocator)
        memory->allocator = bplua_allocator_create(
            memory->main_thread,
            &(bplua_allocator_options){memory->sampler, NULL, memory->interrupt, memory->user,
                                       memory->standard_allocator});
    if (memory->allocator)
        bplua_allocator_switch(memory->allocator, probes->allocations);
}

static void walk_stack(void *user, bp_stack *stack)
{
    const bplua_memory *memory = user;
    memory->walk_stack(memory->user, stack);
}

void bplua_memory_watch(bplua_memory *memory, bp_vm *vm)
{
    bp_vm_watch_memory(vm, &(bp_memory_options){.size = sizeof(bp_memory_options),
                                                .switch_memory = switch_memory,
                                                .walk_stack = walk_stack,
                                                .user = memory});
}

void bplua_memory_close(bplua_memory *memory)
{
    bplua_allocator_destroy(memory->allocator);
    memory->allocator = NULL;
    memory->is_closing = true;
}
