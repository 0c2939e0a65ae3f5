/* A VM's side of a heap snapshot: the bp_heap_ functions, which encode what its host lists. */
#ifndef PROVIDER_HEAP_WALK_H
#define PROVIDER_HEAP_WALK_H

#include "provider/state.h"

/* Walks the heap for each session that waits for it. On the VM thread, under no lock. */
void bp_heap_walk_for_sessions(bp_vm *vm);

#endif
