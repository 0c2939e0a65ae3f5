/* Template engines compile the Python that they generate under their template's name. The lines of
 * such code are not that file's. Nothing here needs the GIL. */
#ifndef HOSTS_PYTHON_GENERATED_H
#define HOSTS_PYTHON_GENERATED_H

#include <Python.h>
#include <blockpipe/provider.h>

/* If the code cannot have come from the file at `path`, which it names, a module of its own for it,
 * which the caller releases. Otherwise NULL. */
bp_module *generated_module(bp_vm *vm, const PyCodeObject *code, const char *path,
                            uint64_t loaded_ns);

#endif
