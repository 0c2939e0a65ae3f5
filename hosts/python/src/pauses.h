/* Reports the cycle collector's runs, by an entry in gc.callbacks. Needs the GIL. */
#ifndef HOSTS_PYTHON_PAUSES_H
#define HOSTS_PYTHON_PAUSES_H

#include <blockpipe/provider.h>

/* Imports what pauses_switch() needs. That must run no Python code: other threads would go on
 * between a session's switch and its baseline. */
void pauses_prepare(void);

/* Reports to this VM from now on, or to none. */
void pauses_switch(bp_vm *vm);

#endif
