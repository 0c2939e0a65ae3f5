/* Hands what the ticker saw to the provider, on a sampler for each thread. Needs the GIL. */
#ifndef HOSTS_PYTHON_SAMPLING_H
#define HOSTS_PYTHON_SAMPLING_H

#include <blockpipe/provider.h>

/* An interval of 0 stops sampling and destroys the samplers. */
void sampling_switch(bp_vm *vm, uint64_t interval_ns);

/* Call it before any code object is freed, since the stacks that wait may point to it. */
void sampling_hand_over(void);

void sampling_drop_ended_threads(void);

/* The calling thread's sampler, or NULL if nothing is being sampled. */
bp_sampler *sampling_own_sampler(void);

#endif
