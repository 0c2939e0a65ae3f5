/* The one provider that all the states of a process share. */
#ifndef HOSTS_LUA_COMMON_PROCESS_H
#define HOSTS_LUA_COMMON_PROCESS_H

#include <blockpipe/provider.h>

/* Opens the provider at the first call, which gives 0 or the error; later ones give -EALREADY.
 * Either way `*provider` is set, to NULL if there is none. Any thread. */
int bplua_process_start(bp_provider_options options, bp_provider **provider);

/* Ends the sessions and frees the provider. No state may be using it. */
void bplua_process_stop(void);

#endif
