/* Threads that leave a program's signals to it. */
#ifndef TRANSPORT_THREAD_H
#define TRANSPORT_THREAD_H

#include <pthread.h>

/* Starts a thread with every signal blocked. Gives 0 or a negative errno value. */
int bp_quiet_thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument);

#endif
