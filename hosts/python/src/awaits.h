/* Measures for how long, and where, the tasks of each event loop are suspended. It runs on the
 * ticker's thread, without the GIL. */
#ifndef HOSTS_PYTHON_AWAITS_H
#define HOSTS_PYTHON_AWAITS_H

#include <Python.h>
#include <blockpipe/provider.h>

#include "base/map.h"

/* The tasks of one thread. A zeroed one is empty. */
typedef struct {
    bp_map tasks;
    uint64_t looked_ns;
    uint64_t looks;
} awaits;

typedef struct {
    bp_vm *vm;
    bp_sampler *sampler;
    const PyThreadState *state; /* the original, so not to be read */
    const PyObject *loop;       /* NULL if it runs none */
    bool has_run;               /* since the last look */
} awaiting_thread;

/* Gives each task that is suspended now the time from `start_ns` to `end_ns`. */
void awaits_look(awaits *set, const awaiting_thread *thread, uint64_t start_ns, uint64_t end_ns);

/* Hands the provider the time that has added up. */
void awaits_flush(awaits *set, const awaiting_thread *thread);

void awaits_fini(awaits *set);

#endif
