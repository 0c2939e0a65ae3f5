/* Finds the object that a frame is calling, without the GIL. A running frame does not keep its
 * stack pointer where it can be read, but the bytecode fixes it for each instruction. */
#ifndef HOSTS_PYTHON_CALL_SITES_H
#define HOSTS_PYTHON_CALL_SITES_H

#include <blockpipe/provider.h>

#include "hosts/python/src/frames.h"

/* NULL unless the frame is inside a call. `function` is that of its code. Needs the catalog's lock,
 * under which the code is live. For one thread. */
const PyObject *call_sites_callee(const frame_view *frame, const bp_function *function);

/* Must come before any of those functions is released. */
void call_sites_forget(void);

#endif
