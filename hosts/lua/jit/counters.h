/* A function's counters, and which of them need no probe.
 *
 * A *stretch* is the code from a block's start or a waypoint up to the next. One that calls nothing
 * and ends in a test is run as often as its two arms together, and as errors end it. So its counter
 * is a sum, and rises with theirs. A frame can also wait in it, for a metamethod, a finalizer or a
 * hook: counting.h has those. */
#ifndef HOSTS_LUA_JIT_COUNTERS_H
#define HOSTS_LUA_JIT_COUNTERS_H

#include "jit/schema.h"

enum { BPLJ_NO_COUNTER = -1, BPLJ_CALL_COUNTER = 0 };

typedef struct {
    int offset; /* of its stretch; negative for calls and arms */
    int sum;    /* the counter that rises with this one, or BPLJ_NO_COUNTER */
    bool is_sum;
    bool counts_calls; /* the call counter is among those that rise with it */
    bool spans_lines;  /* its stretch comes to another line before it makes a call */

    /* For counting.c. */
    bool is_covered;   /* its covering probe sleeps */
    bool is_unproven;  /* though every pass so far may still wait */
    uint32_t prepaid;  /* rises that it has had, and that probes are yet to make */
    uint32_t passes;   /* that fired its covering probe, and have not been taken back */
    uint32_t arrivals; /* likewise, of those that were in it when that probe woke */
} bplj_counter;

/* As bp_function_counters() numbers them. */
typedef BP_ARRAY(bplj_counter) bplj_counters;

/* False if memory ran out. */
bool bplj_counters_init(bplj_counters *counters, const bplj_dumped *function,
                        const bplua_schema *schema);

/* The counter of the stretch that holds this instruction. */
int bplj_counter_at(const bplj_counters *counters, int offset);

#endif
