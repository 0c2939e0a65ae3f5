/* sys.monitoring, as seen from C. All of this needs the GIL, and leaves no exception set. */
#ifndef HOSTS_PYTHON_MONITORING_H
#define HOSTS_PYTHON_MONITORING_H

#include <Python.h>
#include <stdbool.h>

typedef enum {
    EVENT_START,
    EVENT_RESUME,
    EVENT_YIELD,
    EVENT_JUMP,
    EVENT_BRANCH,
    EVENT_INSTRUCTION,
    EVENT_RAISE,
    EVENT_RERAISE,
    EVENT_HANDLED,
    EVENT_LINE,
    EVENT_KINDS
} event_kind;

#define EVENT_BIT(kind) (1 << (kind))

/* Takes a free tool id and registers a handler for each kind. False if no id is free. */
bool monitoring_open(const vectorcallfunc handlers[EVENT_KINDS]);

/* Gives the id back. Switch every event off first. */
void monitoring_close(void);

/* `events` is a set of EVENT_BITs. These return false if the interpreter refused. */
bool monitoring_set_global(int events);
bool monitoring_add_global(int events);
bool monitoring_set_local(PyCodeObject *code, int events);

/* Ours in the interpreter's sets of tools, or 0 unless it is open. */
uint8_t monitoring_tool_bit(void);

/* What a handler returns to hear no more of this event at this place. A new reference. */
PyObject *monitoring_disable(void);

#endif
