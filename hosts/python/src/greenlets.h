/* The frames of a suspended greenlet are on no thread's stack, and no event says so. */
#ifndef HOSTS_PYTHON_GREENLETS_H
#define HOSTS_PYTHON_GREENLETS_H

#include <Python.h>
#include <stdbool.h>

bool greenlets_are_in_use(void);

/* Takes a pass over the heap if they are. Needs the GIL. */
void greenlets_visit_parked_frames(void (*visit)(PyCodeObject *code, uint32_t unit));

#endif
