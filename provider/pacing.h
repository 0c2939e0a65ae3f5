/* When to sample.
 *
 * Time is cut into slots of one interval. Each slot has one instant, scattered within it so that
 * no periodic program can keep step. The stack that is seen first after an instant gets the whole
 * slot. So every sample weighs the same, and a late look yields one sample for each instant. */
#ifndef PROVIDER_PACING_H
#define PROVIDER_PACING_H

#include "provider/platform.h"

/* The first slot whose instant is later than `time_ns`, and that instant. */
uint64_t bp_first_slot_after(uint64_t time_ns, uint64_t interval_ns);
uint64_t bp_first_instant_after(uint64_t time_ns, uint64_t interval_ns);

/* Keeps clock reads rare for a thread that has no timer to tell it when an instant has passed. */
typedef struct {
    uint64_t deadline_cycles;
    uint64_t first_cycles; /* one reading of both, to learn the cycle counter's rate */
    uint64_t first_ns;
    uint64_t checked_ns;
    uint64_t points_since_check;
    uint32_t points_per_check;
    uint32_t random;
} bp_pacer;

/* True if the deadline has surely not come. Far cheaper than the clock. */
static inline bool bp_pacer_is_early(const bp_pacer *pacer)
{
    return bp_platform_cycles() < pacer->deadline_cycles;
}

/* After a reading of the system's clock. */
void bp_pacer_set_deadline(bp_pacer *pacer, uint64_t now_ns, uint64_t deadline_ns);

/* Learns the rate of sample points from a clock reading, to check several times an interval. */
void bp_pacer_adapt(bp_pacer *pacer, uint64_t now_ns, uint64_t interval_ns);

/* How many sample points may pass before the next check. */
int32_t bp_pacer_wind(bp_pacer *pacer);

#endif
