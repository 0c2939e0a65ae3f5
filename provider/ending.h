/* Ends all that a provider shows to the outside. The caller holds pump_lock alone. */
#ifndef PROVIDER_ENDING_H
#define PROVIDER_ENDING_H

#include "provider/state.h"

/* A signal comes in mid-run, so no host has brought its derived counters up to date. This gives
 * pump_lock up while it waits, since a VM's thread may need that before it can answer. */
void bp_ending_await_last_counts(bp_provider *provider);

/* Stops listening, and ends each session properly, waiting a bounded time for readers. If SIGTERM
 * was caught, the process then dies of it. */
void bp_ending_close_all(bp_provider *provider);

#endif
