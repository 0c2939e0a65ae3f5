/* Loads the provider into a running CPython 3.14 or later that was never prepared for it. */
#ifndef SERVER_LIVE_REMOTE_PYTHON_H
#define SERVER_LIVE_REMOTE_PYTHON_H

#include <stdint.h>

#include "base/error.h"

/* Returns once the process has its socket. Gives -ENOTSOCK if it is no Python. */
int live_inject_process(uint64_t pid, bp_error *error);

#endif
