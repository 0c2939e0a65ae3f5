#include "hosts/python/src/memory.h"

#include "hosts/python/src/allocations.h"
#include "hosts/python/src/heap.h"
#include "hosts/python/src/pauses.h"

static void switch_memory(void *vm, const bp_memory_probes *probes)
{
    pauses_switch(probes->pauses ? vm : NULL);
    allocations_switch(probes->allocations);
}

int memory_watch(bp_vm *vm)
{
    bp_memory_options options = {sizeof options, switch_memory, allocations_walk_stack, heap_list,
                                 vm};
    pauses_prepare();
    return bp_vm_watch_memory(vm, &options);
}

void memory_maintain(void)
{
    allocations_maintain();
}

void memory_stop(bp_vm *vm)
{
    if (vm)
        bp_vm_offer_last_heap(vm);
    switch_memory(NULL, &(bp_memory_probes){0});
}
