/* A VM's side of a heap snapshot: the bp_heap_ functions, which encode what its host lists. */
#ifndef PROVIDER_HEAP_WALK_H
#define PROVIDER_HEAP_WALK_H

#include "provider/state.h"

/* Whether a session waits for its heap. Under the lock. */
bool bp_heap_walk_is_due(const bp_vm *vm);

#endif
