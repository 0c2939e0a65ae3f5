/* Keeps the process's providers right through fork() and exit(). */
#ifndef PROVIDER_PROCESS_H
#define PROVIDER_PROCESS_H

#include "provider/state.h"

/* Removing must follow even if adding fails, and is harmless without it. */
int bp_process_add(bp_provider *provider);
void bp_process_remove(bp_provider *provider);

#endif
