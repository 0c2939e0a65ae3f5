#include "memory/watch.h"

#include "memory/heap.h"
#include "memory/layout.h"

static bool is_stack_of(lua_State *thread, const void *block)
{
    return ((const bplua_whole_thread *)thread)->stack == block;
}

/* From 5.4.6 on, the frames of a thread whose stack is about to move hold offsets, not pointers. */
static bool can_walk(void *user, const void *block)
{
    const bplua_memory *memory = user;
    for (const bplua_resume *resume = memory->resumes(memory->user); resume; resume = resume->outer)
        if (is_stack_of(resume->thread, block))
            return false;
    return !is_stack_of(memory->main_thread, block);
}

static void walk_stack(void *user, bp_stack *stack)
{
    bplua_memory *memory = user;
    memory->is_walking = true;
    memory->walk_stack(memory->user, stack);
    memory->is_walking = false;
}

static void interrupt(void *user)
{
    const bplua_memory *memory = user;
    memory->interrupt(memory->user);
}

static void walk_heap(void *user, bp_heap *heap)
{
    const bplua_memory *memory = user;
    if (memory->is_closed)
        bp_heap_mark_incomplete(heap, "a Lua state was closing, and is left out");
    else
        bplua_list_heap(memory->main_thread, heap, memory->is_closing, memory->uncounted_bytes);
}

static void switch_memory(void *user, const bp_memory_probes *probes)
{
    bplua_memory *memory = user;
    if (memory->is_closed)
        return;
    bplua_allocator_settle(memory->allocator);
    if (memory->probes.allocations && !probes->allocations)
        bplua_report_garbage(memory->main_thread, memory->probes.allocations, false);
    if (probes->allocations && !memory->allocator)
        memory->allocator = bplua_allocator_create(
            memory->main_thread, &(bplua_allocator_options){memory->sampler, can_walk, interrupt,
                                                            memory, memory->standard_allocator});
    if (memory->allocator && probes->allocations != memory->probes.allocations)
        bplua_allocator_switch(memory->allocator, probes->allocations);
    memory->probes = *probes;
}

void bplua_memory_watch(bplua_memory *memory, bp_vm *vm)
{
    memory->vm = vm;
    bp_vm_watch_memory(vm, &(bp_memory_options){.size = sizeof(bp_memory_options),
                                                .switch_memory = switch_memory,
                                                .walk_stack = walk_stack,
                                                .walk_heap = walk_heap,
                                                .user = memory});
}

void bplua_memory_close(bplua_memory *memory)
{
    if (!memory->vm || memory->is_closing)
        return;
    memory->is_closing = true;
    bp_vm_offer_last_heap(memory->vm);
    if (memory->probes.allocations)
        bplua_report_garbage(memory->main_thread, memory->probes.allocations, true);
    bplua_allocator_destroy(memory->allocator);
    memory->allocator = NULL;
    memory->probes = (bp_memory_probes){0};
    memory->is_closed = true;
}
