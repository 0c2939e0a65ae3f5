/* Switches a VM's allocation sampling and pauses for the open sessions. On the VM thread, under no
 * lock. */
#ifndef PROVIDER_MEMORY_WATCH_H
#define PROVIDER_MEMORY_WATCH_H

#include "provider/state.h"

void bp_memory_watch_switch(bp_vm *vm);

/* The last session to sample its allocations, if that is stopping and the VM has not switched yet,
 * at which it tells what is garbage. On any thread, and under the lock. */
const bp_session *bp_memory_watch_garbage_owed_by(const bp_vm *vm);

/* For when the VM is destroyed. The host is not called. */
void bp_memory_watch_fini(bp_vm *vm);

#endif
