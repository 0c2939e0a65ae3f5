#ifndef HOSTS_LUA_ALARM_WAITING_H
#define HOSTS_LUA_ALARM_WAITING_H

#include <stdbool.h>

/* Whether a signal has interrupted a wait for input, time, a child or a condition. `context` is the
 * handler's third argument. A wait for a lock is none, since malloc() has those. Always false on
 * processors other than x86-64 and AArch64. */
bool bplua_was_waiting(const void *context);

#endif
