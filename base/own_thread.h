/* Blockpipe's threads in someone else's process. They leave its signals to it, and are told from
 * its threads by their names, so that they do not keep it alive. */
#ifndef BASE_OWN_THREAD_H
#define BASE_OWN_THREAD_H

#include <pthread.h>
#include <stdbool.h>

/* Starts a thread with every signal blocked, and names it "blockpipe:ROLE", of which the system
 * keeps five letters of the role. With a NULL role it has the calling thread's name, which takes no
 * system call that a sandbox may forbid. Gives 0 or a negative errno value.
 *
 * It waits until the thread runs. One that is still starting may hold a lock of an allocator that
 * does not prepare for fork(), as AddressSanitizer's does not, and a child would hang on it. */
int bp_own_thread_start(pthread_t *thread, const char *role, void *(*run)(void *argument),
                        void *argument);

bool bp_is_own_thread(const char *name);

#endif
