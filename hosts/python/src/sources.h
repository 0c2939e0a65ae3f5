/* The provider's module for each source file. All of this needs the catalog's lock. */
#ifndef HOSTS_PYTHON_SOURCES_H
#define HOSTS_PYTHON_SOURCES_H

#include <Python.h>
#include <blockpipe/provider.h>

/* The time of day in nanoseconds, to compare with the times of files. */
uint64_t sources_now_ns(void);

/* The module for code that was loaded from `filename` at that time, or NULL if memory ran out. It
 * is valid until sources_forget(), or for as long as it has a function. */
bp_module *sources_module(bp_vm *vm, const char *filename, uint64_t loaded_ns);

void sources_forget(void);

/* Whether the file is part of Blockpipe's own package. */
bool sources_is_own(const char *path);

#endif
