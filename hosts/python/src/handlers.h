/* What runs at each event of sys.monitoring. */
#ifndef HOSTS_PYTHON_HANDLERS_H
#define HOSTS_PYTHON_HANDLERS_H

#include "hosts/python/src/catalog.h"
#include "hosts/python/src/monitoring.h"

extern const vectorcallfunc event_handlers[EVENT_KINDS];

/* False while sessions only cover code, or none is open. */
extern bool handlers_count_calls;

/* The code's entry, set up to count what the sessions want of it. NULL if they count nothing,
 * or memory ran out. */
code_entry *handlers_prepare(PyCodeObject *code);

/* Switches the entry's local events to the ones that its tally needs now. */
void handlers_update_events(code_entry *entry);

#endif
