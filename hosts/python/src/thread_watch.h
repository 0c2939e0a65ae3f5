/* Follows one of the program's threads from look to look, and hands the provider its samples. It
 * runs on the ticker's thread, without the GIL. */
#ifndef HOSTS_PYTHON_THREAD_WATCH_H
#define HOSTS_PYTHON_THREAD_WATCH_H

#include <Python.h>
#include <blockpipe/provider.h>

#include "hosts/python/src/marks.h"

typedef struct thread_watch thread_watch;

/* Its time begins at `start_ns`. NULL if memory ran out. */
thread_watch *thread_watch_create(bp_vm *vm, unsigned long native_id, uint64_t start_ns);

/* Hands over what is left, unless that is `dropped`. */
void thread_watch_destroy(thread_watch *thread, bool dropped);

/* Gives the time since the last look to the stack that it has now. `address` is that of its state,
 * which may be gone. */
void thread_watch_look(thread_watch *thread, const PyThreadState *address, uint64_t now_ns);

/* The same for the suspended tasks of the event loop that it runs. */
void thread_watch_look_at_tasks(thread_watch *thread, uint64_t start_ns, uint64_t now_ns);

/* Looks at the same stack add up until one of these hands them over. */
void thread_watch_flush(thread_watch *thread);
void thread_watch_flush_tasks(thread_watch *thread);

/* Makes the next look at its tasks read them again, even if the thread has not run. */
void thread_watch_doubt_tasks(thread_watch *thread);

void thread_watch_add_mark(thread_watch *thread, const finished_mark *mark);

uint64_t thread_watch_last_look(const thread_watch *thread);

#endif
