/* Wakes a thread without a descriptor, which the program could close, and without a signal. */
#ifndef PROVIDER_PLATFORM_BELL_H
#define PROVIDER_PLATFORM_BELL_H

#include "provider/platform.h"

/* Zero is silent. Rings that nobody has heard yet count as one. */
typedef struct {
    uint32_t is_rung;
} bp_bell;

/* What was written before it is seen by whoever hears it. Safe in a signal handler. */
void bp_bell_ring(bp_bell *bell);

/* Gives whether it was rung. With a time limit, it may give up early. */
bool bp_bell_wait(bp_bell *bell, uint64_t timeout_ns);

#endif
