/* A module's body is freed once it has run. If it defines no function, nothing else shows that its
 * file was loaded before a session began. */
#ifndef HOSTS_PYTHON_IMPORTED_H
#define HOSTS_PYTHON_IMPORTED_H

#include <Python.h>
#include <blockpipe/provider.h>

/* Tells the sessions of a function without code in each file of sys.modules that they may count.
 * Needs the GIL and the catalog's lock. */
void imported_describe(bp_vm *vm);

#endif
