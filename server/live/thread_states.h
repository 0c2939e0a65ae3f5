/* When the threads of a local process ran, as the kernel tells it. .NET's own samples say only that
 * a thread is outside managed code, whether it is blocked or computing. */
#ifndef SERVER_LIVE_THREAD_STATES_H
#define SERVER_LIVE_THREAD_STATES_H

#include <stdbool.h>
#include <uv.h>

typedef struct live_thread_states live_thread_states;

/* Looks at every thread every few milliseconds from now on. */
live_thread_states *live_thread_states_create(uv_loop_t *loop, uint64_t pid);
void live_thread_states_destroy(live_thread_states *states); /* accepts NULL */

/* Whether the nearest look found it on a processor or ready for one. `thread` is its id as the
 * process knows it, and the time is by uv_hrtime(). Ask about each thread in time order. */
bool live_thread_was_running(live_thread_states *states, uint64_t thread, uint64_t time_ns);

/* False if the samples of a thread that was ready to run stand for all the time that its CPU clock
 * had counted by then. Tell of each sample that is kept, with how long it lasted. */
bool live_thread_has_cpu_time(live_thread_states *states, uint64_t thread, uint64_t time_ns);
void live_thread_spend(live_thread_states *states, uint64_t thread, uint64_t sampled_ns);

#endif
