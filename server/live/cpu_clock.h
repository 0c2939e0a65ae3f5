/* Turns .NET's trace of wall time into one of CPU time, as a provider sends it: a sample of a
 * thread that was blocked, or had no processor, becomes one that only ends the sample before it,
 * and a session record names the clock. .NET's own samples say only that a thread is outside
 * managed code, whether it is blocked or computing, so the kernel is asked every few milliseconds.
 */
#ifndef SERVER_LIVE_CPU_CLOCK_H
#define SERVER_LIVE_CPU_CLOCK_H

#include <uv.h>

#include "schema/event_stream.h"

typedef struct live_cpu_clock live_cpu_clock;

live_cpu_clock *live_cpu_clock_create(uv_loop_t *loop, uint64_t pid);
void live_cpu_clock_destroy(live_cpu_clock *clock); /* accepts NULL */

typedef int live_event_handler(void *user, const bp_event *event);

/* Hands on none, one or two events in this one's place. Gives the first failure. */
int live_cpu_clock_convert(live_cpu_clock *clock, const bp_event *event,
                           live_event_handler *hand_on, void *user);

#endif
