/* When a second tool first watches a code object, CPython makes a table of who wants each of its
 * instructions, and forgets to enter the tool that did already. A tracer of sys.settrace would lose
 * its opcode events there, from 3.13 for good. */
#ifndef HOSTS_PYTHON_OPCODE_EVENTS_H
#define HOSTS_PYTHON_OPCODE_EVENTS_H

#include <Python.h>

/* Enters the tracer in that table, if it wants the code's instructions. Needs the GIL. */
void opcode_events_restore(PyCodeObject *code);

#endif
