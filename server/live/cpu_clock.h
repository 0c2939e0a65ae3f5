/* Turns .NET's trace of wall time into one of CPU time, as a provider sends it: a sample of a
 * thread that was blocked, or had no processor, becomes one that only ends the sample before it,
 * and a session record names the clock. */
#ifndef SERVER_LIVE_CPU_CLOCK_H
#define SERVER_LIVE_CPU_CLOCK_H

#include "base/map.h"
#include "schema/event_stream.h"
#include "server/live/thread_states.h"

typedef struct {
    live_thread_states *states; /* NULL unless the process is local */
    bp_map running;             /* by thread, the time of its latest sample if that was kept */
    bool has_session;
} live_cpu_clock;

void live_cpu_clock_init(live_cpu_clock *clock, uv_loop_t *loop, uint64_t pid);
void live_cpu_clock_fini(live_cpu_clock *clock); /* accepts a zeroed one */

/* Hands on none, one or two events in this one's place. Gives the first failure. */
int live_cpu_clock_convert(live_cpu_clock *clock, const bp_event *event,
                           int (*hand_on)(void *user, const bp_event *event), void *user);

#endif
