/* Between an exception and its handler a frame drops its operands, whose destructors can run code
 * or give the GIL away. The frame has left its block by then, but still points into it. */
#ifndef HOSTS_PYTHON_UNWINDING_H
#define HOSTS_PYTHON_UNWINDING_H

#include "hosts/python/src/bytecode.h"

/* Whether a live frame at this unit of its code may be in that state. Needs the GIL. */
bool unwinding_is_possible(const void *frame, const bytecode *code, uint32_t unit);

/* Call it after asking, before any Python code runs again. */
void unwinding_forget(void);

#endif
