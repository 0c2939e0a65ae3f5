/* Gives a cover to all the code that some session covers, before that code runs. All other code
 * stays as it is. All of it needs the GIL. */
#ifndef HOSTS_PYTHON_COVERING_H
#define HOSTS_PYTHON_COVERING_H

#include <stdbool.h>

/* Covers the code that is there, afresh, and what comes later. Call it whenever the sessions
 * change, with sys.monitoring open. */
void covering_switch(bool is_on, bool calls_are_counted);

/* What must be among the global events while it is on. It adds those itself when it finds out. */
int covering_global_events(void);

/* Covers no more code, and leaves the rest as it is. */
void covering_stop_looking(void);

#endif
