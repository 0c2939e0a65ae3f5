/* Lets sessions start and stop while C code keeps the GIL from the thread that serves them. */
#ifndef HOSTS_PYTHON_HANG_WATCH_H
#define HOSTS_PYTHON_HANG_WATCH_H

#include <blockpipe/provider.h>

/* For the ticker's thread, as its `tend`. `vm` is the one that needs the GIL, and `is_waiting` says
 * whether that has yet to be served. */
uint64_t hang_watch_step(bp_vm *vm, bool is_boundary, bool is_waiting);

#endif
