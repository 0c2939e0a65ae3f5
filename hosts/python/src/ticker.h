/* The thread that takes the samples. The provider knows it as a VM of its own, so that sampling
 * starts and stops whoever has the GIL. */
#ifndef HOSTS_PYTHON_TICKER_H
#define HOSTS_PYTHON_TICKER_H

#include <blockpipe/provider.h>

/* `tend` is called on the thread whenever it wakes, and is told if a session has just asked to
 * start or stop. It gives the time by which it wants the next call, or 0. Gives 0 or a negative
 * errno. */
int ticker_start(bp_provider *provider, uint64_t (*tend)(bool is_boundary));

/* Hands over the last samples, and ends the thread and its VM. In a forked child it drops them.
 * Harmless twice. */
void ticker_stop(void);

#endif
