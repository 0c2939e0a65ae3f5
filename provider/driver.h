/* The thread of BP_DRIVER_THREAD, which drives the pump and tells VMs when a sample is due. */
#ifndef PROVIDER_DRIVER_H
#define PROVIDER_DRIVER_H

#include "provider/state.h"

/* Does nothing under the host driver. Under pump_lock. */
int bp_driver_start(bp_provider *provider);

#endif
