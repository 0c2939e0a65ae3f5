/* Follows what Mono does: its start, the methods that it compiles, and its threads. */
#ifndef HOSTS_MONO_EVENTS_H
#define HOSTS_MONO_EVENTS_H

#include "hosts/mono/host.h"

/* Call it before Mono starts. */
void events_install(mono_host *host);

#endif
