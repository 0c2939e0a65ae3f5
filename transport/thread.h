/* Threads that leave a program's signals to it. */
#ifndef TRANSPORT_THREAD_H
#define TRANSPORT_THREAD_H

#include <pthread.h>

/* Starts a thread with every signal blocked. Gives 0 or a negative errno value.
 *
 * It waits until the thread runs. One that is still starting may hold a lock of an allocator that
 * does not prepare for fork(), as AddressSanitizer's does not, and a child would hang on it. */
int bp_quiet_thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument);

#endif
