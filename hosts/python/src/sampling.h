/* Looks at every thread and task, and says when to look next. It runs on the ticker's thread and
 * never needs the GIL, so it neither slows the program down nor waits for a long call. */
#ifndef HOSTS_PYTHON_SAMPLING_H
#define HOSTS_PYTHON_SAMPLING_H

#include <blockpipe/provider.h>

/* Starts or retimes it. */
void sampling_start(bp_vm *vm, uint64_t interval_ns);

/* Drops what was not handed over. Harmless twice. */
void sampling_stop(void);

/* Does what is due. Gives when to call again, or 0 if it is stopped. */
uint64_t sampling_step(void);

/* Takes a last look, and hands everything to the provider. */
void sampling_catch_up(void);

#endif
