/* Tells by a thread's CPU clock whether native code was running or blocked. On the VM thread. */
#ifndef PROVIDER_CPU_TIME_H
#define PROVIDER_CPU_TIME_H

#include "provider/state.h"

/* The last parts of a stretch. Either may be longer than it is. */
typedef struct {
    uint64_t running_ns; /* on a processor, or waiting for one */
    uint64_t cpu_ns;     /* of that, on one */
} bp_busy_time;

/* For the stretch that ends now, with the stack that was just walked. */
bp_busy_time bp_cpu_time_measure(bp_track *track);

/* For a stretch that the host has judged itself. */
bp_busy_time bp_cpu_time_given(const bp_stack *stack);

/* Reads the clock where sampling begins. */
void bp_cpu_time_reset(bp_track *track);

#endif
