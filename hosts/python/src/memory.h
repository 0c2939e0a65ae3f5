/* Offers the interpreter's allocations, pauses and heap to sessions. Needs the GIL. */
#ifndef HOSTS_PYTHON_MEMORY_H
#define HOSTS_PYTHON_MEMORY_H

#include <blockpipe/provider.h>

int memory_watch(bp_vm *vm);

/* Call it now and then. */
void memory_maintain(void);

/* For when the VM is about to go, or the interpreter to end: what is alive then stays so. `vm`
 * may be NULL, where the heap is in no state to be listed. */
void memory_stop(bp_vm *vm);

#endif
