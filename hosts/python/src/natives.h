/* Names functions that are written in C, without the GIL. For one thread. */
#ifndef HOSTS_PYTHON_NATIVES_H
#define HOSTS_PYTHON_NATIVES_H

#include <Python.h>
#include <blockpipe/provider.h>

/* The function for an object that is being called, or NULL if that is Python code or cannot be
 * told. The address may be anything. */
bp_function *natives_function(bp_vm *vm, const PyObject *callable);

/* Releases them all. */
void natives_forget(void);

#endif
