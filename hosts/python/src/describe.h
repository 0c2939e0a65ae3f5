/* Describes a code object to the provider: its name, blocks and lines. */
#ifndef HOSTS_PYTHON_DESCRIBE_H
#define HOSTS_PYTHON_DESCRIBE_H

#include <Python.h>
#include <blockpipe/provider.h>

/* Gives the registered function, or NULL if memory ran out. Runs no Python code. */
bp_function *describe_code(bp_module *module, PyCodeObject *code);

#endif
