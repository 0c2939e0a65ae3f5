/* The engine that serves commands and sessions. */
#ifndef PROVIDER_PUMP_H
#define PROVIDER_PUMP_H

#include "provider/state.h"

/* One bounded turn that never blocks. Gives how long the next may wait. Under pump_lock. */
uint64_t bp_pump_turn(bp_provider *provider);

/* Takes a turn unless another thread is doing so or the endpoint is closed. Under no lock. */
uint64_t bp_pump_try_turn(bp_provider *provider);

/* Whether the endpoint is open, after opening it anew if its descriptors are gone. Under
 * pump_lock. */
bool bp_pump_check_loop(bp_provider *provider);

/* Frees what no session needs any more, for this much work at most, and gives the work that is
 * left. Under the lock. */
int64_t bp_pump_free_unused(bp_provider *provider, int64_t work_left);

#endif
