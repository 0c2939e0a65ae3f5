/* Tells cheaply which files no session counts, so that their code need not be described. */
#ifndef HOSTS_PYTHON_WANTED_H
#define HOSTS_PYTHON_WANTED_H

#include <Python.h>
#include <blockpipe/provider.h>

/* False only if no session counts any code of this file. Needs the GIL. */
bool wanted_is_possible(bp_vm *vm, PyObject *filename);

/* Call it when the sessions change. */
void wanted_forget(void);

#endif
