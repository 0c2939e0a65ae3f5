/* The recording from start to exit that BLOCKPIPE_OUTPUT, or the option `output`, asks for. */
#ifndef PROVIDER_RECORDING_H
#define PROVIDER_RECORDING_H

#include "provider/state.h"

static inline bool bp_recording_is_wanted(const bp_provider *provider)
{
    return *provider->options.output != 0;
}

/* Makes a relative name with {pid} absolute, so that descendants write to the same folder wherever
 * they go. False if memory ran out. */
bool bp_recording_pin_folder(bp_provider *provider);

/* Gives whether it has begun. Only the first process takes a name without {pid}. Under pump_lock.
 */
bool bp_recording_start(bp_provider *provider, bool is_first);

/* The time in an environment variable, where a bare number counts `unit_ns`. */
uint64_t bp_time_from_variable(const bp_provider *provider, const char *name, uint64_t unit_ns,
                               uint64_t default_ns);

#endif
