/* Ends all that a provider shows to the outside. The caller holds pump_lock alone. */
#ifndef PROVIDER_ENDING_H
#define PROVIDER_ENDING_H

#include "provider/state.h"

/* Stops listening, and ends each session properly, waiting a bounded time for readers. If SIGTERM
 * was caught, the process then dies of it. */
void bp_ending_close_all(bp_provider *provider);

#endif
