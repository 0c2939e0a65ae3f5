/* Reports the cycle collector's runs, by an entry in gc.callbacks. Needs the GIL. */
#ifndef HOSTS_PYTHON_PAUSES_H
#define HOSTS_PYTHON_PAUSES_H

#include <blockpipe/provider.h>

/* Reports to this VM from now on, or to none. */
void pauses_switch(bp_vm *vm);

#endif
