/* Python 3.12 fuses common pairs of instructions when it loads code. It splits them whenever the
 * code's events change, and never fuses them again, so code that ran during one session would stay
 * about 4% slower for good. Later releases fuse in the compiler, and need none of this. */
#ifndef HOSTS_PYTHON_FUSION_H
#define HOSTS_PYTHON_FUSION_H

#include <Python.h>

/* Fuses them again, unless some tool needs to see lines or instructions there. */
void fusion_restore(PyCodeObject *code);

/* The same, for code whose events were switched off while it was not running. */
void fusion_restore_idle(PyCodeObject *code);

#endif
