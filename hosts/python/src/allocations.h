/* Samples what passes Python's three allocators, by hooks that are there only while a session asks.
 * Needs the GIL. */
#ifndef HOSTS_PYTHON_ALLOCATIONS_H
#define HOSTS_PYTHON_ALLOCATIONS_H

#include <blockpipe/memory.h>

/* Reports to `allocations` from now on, or to nobody. */
void allocations_switch(bp_allocations *allocations);

/* Puts the hooks back if another tool has dropped them, as tracemalloc.stop() may, and reports what
 * was freed without the GIL. Call it now and then. */
void allocations_maintain(void);

/* A callback for the provider. It calls nothing of Python's that allocates. */
void allocations_walk_stack(void *unused, bp_stack *stack);

#endif
