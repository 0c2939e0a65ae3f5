/* Switches counting on and off, and accounts for the frames in flight. All of it needs the GIL. */
#ifndef HOSTS_PYTHON_COUNTING_H
#define HOSTS_PYTHON_COUNTING_H

#include <blockpipe/provider.h>

void counting_switch(const bp_probes *probes);

/* In a forked child: whether the probes only cover, and so can stay until the next switch. */
bool counting_can_pass_on(void);

/* As the program ends: if there are only covers, stops hearing of them for good. False if there is
 * more, which must be switched off. */
bool counting_finish(void);

/* Brings the provider's counters up to date. */
void counting_refresh(bool boundary);

#endif
