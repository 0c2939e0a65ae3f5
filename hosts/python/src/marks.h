/* The units of work that the program marks. Each follows the task that began it, or else the
 * thread. They wait here for the ticker, so that the program never waits for a tick to end. */
#ifndef HOSTS_PYTHON_MARKS_H
#define HOSTS_PYTHON_MARKS_H

#include <Python.h>

#include "base/array.h"

/* These two need the GIL, and do nothing while marks are off. `name` is a str or None. */
void marks_begin(PyObject *name);
void marks_end(void);

typedef struct {
    uint64_t thread; /* the id of its state */
    unsigned long native_id;
    char *thread_name; /* only with a thread's first mark */
    uint64_t task;
    char *name;
    uint64_t start_ns;
    uint64_t end_ns;
} finished_mark;

/* The rest is for any thread. Switching off drops the marks that are open. */
void marks_switch(bool on);

/* Visits and drops the marks that have ended. */
void marks_take(void (*visit)(const finished_mark *mark));

/* For fork(). */
void marks_lock(void);
void marks_unlock(void);

#endif
