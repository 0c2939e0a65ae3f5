/* Observations are what VMs report besides time: values, allocations, freeings, pauses and pieces
 * of heap snapshots. They wait in the same queue as samples, with their payloads ready. */
#ifndef PROVIDER_OBSERVATION_H
#define PROVIDER_OBSERVATION_H

#include "provider/state.h"
#include "schema/memory_events.h"

typedef struct {
    bp_memory_event event;    /* BP_EVENT_NOT_MEMORY for a value */
    uint64_t subject;         /* a value's measure, a block's address, or a heap piece's session */
    uint64_t start_ns;        /* 0 for none; each ends when it is added */
    bp_sampler *sampler;      /* or NULL */
    uint64_t thread_id;       /* in its place, or 0 */
    const bp_stack *stack;    /* from bp_observation_walk(), or NULL */
    const bp_buffer *payload; /* or NULL */
} bp_observation;

/* These are for the VM thread, under no lock. */

/* Fills the stack, whose functions then stay until bp_observation_end_walk(). It is empty only if
 * memory ran out. */
void bp_observation_walk(bp_provider *provider, bp_stack *stack,
                         void (*walk_stack)(void *user, bp_stack *stack), void *user);
void bp_observation_end_walk(bp_provider *provider);

/* False if it was dropped. */
bool bp_observation_add(bp_provider *provider, const bp_observation *observation);

#endif
