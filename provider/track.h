/* Takes one thread's samples, on the VM thread and under no lock. */
#ifndef PROVIDER_TRACK_H
#define PROVIDER_TRACK_H

#include "provider/state.h"

typedef enum {
    BP_SEEN_RUNNING,
    BP_SEEN_IN_NATIVE,   /* a native call, which is on the stack, is returning */
    BP_SEEN_AFTER_BLOCK, /* the thread comes from a native call that it did not report */
} bp_sighting;

/* Completes a stack that was walked: one that is empty or cut short says so. */
void bp_stack_add_stand_ins(bp_stack *stack, bp_function *const *stand_ins, bp_sighting sighting);

/* Gives the stack the time since the last sample, if an instant has passed. */
void bp_track_sample(bp_track *track, bp_sighting sighting, uint64_t now_ns);

/* Gives the stack this stretch of time. */
void bp_track_sample_stretch(bp_track *track, uint64_t start_ns, uint64_t end_ns);

/* Sets the sampler's inline members for its VM's present probes. */
void bp_track_reset(bp_track *track);

/* Hands the track to the pump to be freed. Under the lock. */
void bp_track_end(bp_track *track);

static inline bp_track *bp_track_of(bp_sampler *sampler)
{
    return BP_CONTAINER_OF(sampler, bp_track, sampler);
}

/* Takes back the provider's sign that a sample is due. The clock must be read after this. */
void bp_track_acknowledge(bp_track *track);

#endif
