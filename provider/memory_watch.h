/* Switches a VM's allocation sampling and pauses for the open sessions. On the VM thread, under no
 * lock. */
#ifndef PROVIDER_MEMORY_WATCH_H
#define PROVIDER_MEMORY_WATCH_H

#include "provider/state.h"

void bp_memory_watch_switch(bp_vm *vm);

/* For when the VM is destroyed. The host is not called. */
void bp_memory_watch_fini(bp_vm *vm);

#endif
