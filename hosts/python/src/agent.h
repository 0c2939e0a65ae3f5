/* The process's one provider, and the thread that takes the GIL to serve it. */
#ifndef HOSTS_PYTHON_AGENT_H
#define HOSTS_PYTHON_AGENT_H

#include <Python.h>
#include <blockpipe/provider.h>

/* Returns false with a Python exception set. */
bool agent_start(void);

/* Ends every session properly. Must come before the interpreter is finalised. Harmless twice. */
void agent_stop(void);

void agent_restart_in_child(void);

/* NULL unless it is running in this process. */
bp_vm *agent_vm(void);

#endif
