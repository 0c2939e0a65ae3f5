/* Counters do not tell in which instantiations a generic method ran, and a compiler gains little
 * without them. So they are derived: from the methods that ran, along the calls in the blocks that
 * ran, with the type arguments put in. A method that never ran gets no instance. One instantiation
 * may get a callee that only another reached, and one that only reflection makes is missed. */
#ifndef SERVER_PGO_DERIVATION_H
#define SERVER_PGO_DERIVATION_H

#include "server/pgo/method.h"

#define PGO_MAX_DERIVED_INSTANCES 200000

/* Adds instances to the methods for which the trace names none. False if it met the limit. */
bool pgo_derive_instances(const pgo_modules *modules, bp_intern *names, pgo_methods *methods);

#endif
