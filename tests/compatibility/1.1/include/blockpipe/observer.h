/* For a host that watches its threads from another one, and reports afterwards what it saw.
 *
 * Such a host makes two VMs. One has the code and the counters, and BP_SAMPLE_NEVER. The other has
 * the samplers and BP_SAMPLE_ON_OWN_TIMER, and the watching thread is its VM thread. Its stacks may
 * hold the functions of the first.
 *
 * The rules of <blockpipe/provider.h> on errors, ownership, threads and growth hold here too. */
#ifndef BLOCKPIPE_OBSERVER_H
#define BLOCKPIPE_OBSERVER_H

#include <blockpipe/provider.h>

#ifdef __cplusplus
extern "C" {
#endif

/* For the stack of bp_sampler_add(): how much of the stretch its thread was on a processor. It is
 * what a session on the CPU clock gets. The default is all of it, unless the stack is waiting. */
BP_API void bp_stack_set_cpu_time(bp_stack *stack, uint64_t cpu_ns);

/* Reports a unit of work that has ended, with two readings of the provider's clock. If `coroutine`
 * is not 0, it covers only that one's stacks, and may overlap others on its thread. */
BP_API void bp_frame_add(bp_sampler *sampler, const char *name, uint64_t coroutine,
                         uint64_t start_ns, uint64_t end_ns);

/* Says that the VM cannot answer the calls of `interrupt` so far, and runs no code meanwhile.
 * Sessions then start and stop without it. One that starts says that counting comes late, and one
 * that stops says that it lacks the last counts, unless the VM `has_counters`. Does nothing and
 * gives false while the VM is inside bp_vm_poll(), where it is only slow. Any thread. */
BP_API bool bp_vm_excuse(bp_vm *vm, bool has_counters);

#ifdef __cplusplus
}
#endif

#endif
