/* Offers the interpreter's allocations, pauses and heap to sessions. Needs the GIL. */
#ifndef HOSTS_PYTHON_MEMORY_H
#define HOSTS_PYTHON_MEMORY_H

#include <blockpipe/provider.h>

int memory_watch(bp_vm *vm);

/* For when the VM is about to go, or the interpreter to end: what is alive then stays so. */
void memory_stop(void);

#endif
