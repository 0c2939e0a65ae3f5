/* The thread that looks at every stack once in each interval. It never needs the GIL, so it neither
 * slows the program's threads down nor waits for one that is in a long call. */
#ifndef HOSTS_PYTHON_TICKER_H
#define HOSTS_PYTHON_TICKER_H

#include "base/array.h"
#include "hosts/python/src/stack_copy.h"

/* Ticks in a row at which a thread had the same stack. */
typedef struct {
    thread_identity thread;
    bool holds_gil;
    uint64_t start_ns;
    uint64_t end_ns;
    uint32_t depth; /* 0 if the stack was lost: it was unreadable, or there was no room */
    size_t first_frame;
} stack_run;

typedef struct {
    BP_ARRAY(stack_run) runs;
    BP_ARRAY(frame_view) frames;
} tick_batch;

/* Starts, retimes or, with 0, stops the thread. */
void ticker_set_interval(uint64_t interval_ns);

/* What was gathered since the call before, valid until the next. Needs the GIL. */
const tick_batch *ticker_take(void);

/* Frees the batches, once it is stopped. */
void ticker_release(void);

#endif
