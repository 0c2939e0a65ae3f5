/* Opens and closes all that a provider shows to the outside, also after fork() and exec. */
#ifndef PROVIDER_ENDPOINT_H
#define PROVIDER_ENDPOINT_H

#include "provider/state.h"

/* On failure, bp_endpoint_close() must still follow. */
int bp_endpoint_open(bp_provider *provider);

/* Finishes, and frees the loop. */
void bp_endpoint_close(bp_provider *provider);

/* In a forked child, replaces the parent's endpoint with its own, once. Under no lock. */
void bp_endpoint_reopen_in_child(bp_provider *provider);

/* While `is_starting`, the program must not go on: its VM answers, and calls this until it gives
 * false. Under no lock. */
bool bp_endpoint_continue_start(bp_provider *provider);

static inline void bp_endpoint_follow_fork(bp_provider *provider)
{
    if (__atomic_load_n(&provider->is_forked, __ATOMIC_RELAXED))
        bp_endpoint_reopen_in_child(provider);
}

#endif
