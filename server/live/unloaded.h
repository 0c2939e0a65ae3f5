/* The files that never loaded: found by a walk, and compiled, but not run, by their own host. */
#ifndef SERVER_LIVE_UNLOADED_H
#define SERVER_LIVE_UNLOADED_H

#include "server/coverage/coverage.h"

/* Adds the scope's other files of each language that the profiles so far were in. A file that does
 * not compile is named on standard error. */
int coverage_add_unloaded(coverage *self, bp_error *error);

#endif
