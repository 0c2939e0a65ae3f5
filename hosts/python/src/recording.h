/* blockpipe.Recording: a region, as a Python object. */
#ifndef HOSTS_PYTHON_RECORDING_H
#define HOSTS_PYTHON_RECORDING_H

#include <Python.h>
#include <blockpipe/provider.h>

extern PyTypeObject recording_type;

/* `path` is the options' path as the program gave it. NULL with a Python exception set. */
PyObject *recording_start(bp_vm *vm, const bp_region_options *options, PyObject *path);

/* Finishes the files of the recordings that the program left open. */
void recording_stop_all(void);

#endif
