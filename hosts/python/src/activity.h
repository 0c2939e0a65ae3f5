/* Whether a thread is running or blocked, by what the kernel knows of it. */
#ifndef HOSTS_PYTHON_ACTIVITY_H
#define HOSTS_PYTHON_ACTIVITY_H

#include <stdint.h>

#include "hosts/python/src/proc_file.h"

/* A zeroed one knows nothing yet. */
typedef struct {
    uint64_t cpu_ns; /* the thread's CPU clock, as it was last read */
    proc_file status;
} activity;

/* Reads the clock, and gives how far it has moved: 0 means that the thread has done nothing at all.
 * Gives ACTIVITY_UNKNOWN the first time, and where the clock cannot be read. */
uint64_t activity_advance(activity *thread, unsigned long native_id);
#define ACTIVITY_UNKNOWN UINT64_MAX

/* Just after that: whether it is on a processor or waits for one. Gives `guess` without /proc. */
bool activity_is_running(activity *thread, unsigned long native_id, bool guess);

/* Gives back the descriptor that it may hold. It can still be used. */
void activity_rest(activity *thread);

#endif
