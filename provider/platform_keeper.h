/* Keeps the provider's descriptors in a table of their own.
 *
 * A program may close any number at any time and open its own file in that place, so no check can
 * make a number safe to use from another thread. But Linux lets a thread leave the process's table.
 * The keeper is such a thread: it makes the system calls for whoever drives the pump, while a
 * second one in the same table waits for input. The program cannot close what is there, and its
 * children inherit none of it. Neither thread calls a host's `interrupt` or `warn`, which may need
 * the program's descriptors. */
#ifndef PROVIDER_PLATFORM_KEEPER_H
#define PROVIDER_PLATFORM_KEEPER_H

#include "provider/platform_bell.h"

typedef struct bp_keeper bp_keeper;

/* NULL where the system does not allow it. `news` is rung when the poll set has events. */
bp_keeper *bp_keeper_create(const bp_allocator *allocator, bp_bell *news);

/* Closes the whole table. In a forked child, which has neither thread, it only frees. */
void bp_keeper_destroy(const bp_allocator *allocator, bp_keeper *keeper);

/* The rest is for one thread at a time. */

/* Does the work on the keeper's thread, and waits for it. */
long bp_keeper_call(bp_keeper *keeper, bp_descriptor_work work, void *argument);

/* An epoll descriptor in the keeper's table. */
int bp_keeper_poll_set(const bp_keeper *keeper);

/* Whether the poll set has had events. Then there is no more news until it is watched again. */
bool bp_keeper_take_news(bp_keeper *keeper);
void bp_keeper_watch_again(bp_keeper *keeper);

/* When the process last went on after it was stopped, frozen or held by a debugger; or 0. */
uint64_t bp_keeper_resumed_ns(bp_keeper *keeper);

#endif
