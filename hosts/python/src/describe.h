/* Describes a code object to the provider: its name, blocks and lines. */
#ifndef HOSTS_PYTHON_DESCRIBE_H
#define HOSTS_PYTHON_DESCRIBE_H

#include "hosts/python/src/shape.h"

/* Gives the registered function, or NULL if memory ran out. Needs the catalog's lock, and may
 * not have the GIL, so it calls nothing of Python's. Blockpipe's own code is not counted. */
bp_function *describe_code(bp_module *module, PyCodeObject *code,
                           const code_shape *shape /* or NULL */, bool is_own);

#endif
