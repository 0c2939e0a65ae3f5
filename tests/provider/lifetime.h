/* For the suites in which a recorded process forks, stops or ends. */
#ifndef TESTS_PROVIDER_LIFETIME_H
#define TESTS_PROVIDER_LIFETIME_H

#include <sys/types.h>

#include "tests/provider/rig.h"

/* ThreadSanitizer ends a child that starts a thread after a fork with several. Under it the
 * provider also has no descriptor table of its own. */
#ifdef __SANITIZE_THREAD__
enum { FIRST_FORKING_DRIVER = BP_DRIVER_HOST, HAS_OWN_TABLE = false };
#else
enum { FIRST_FORKING_DRIVER = BP_DRIVER_THREAD, HAS_OWN_TABLE = true };
#endif

/* Gives the status as a shell would. */
int wait_for(pid_t child);
size_t count_sockets(void);
void start_recording(bp_driver driver, const char *output);

#endif
