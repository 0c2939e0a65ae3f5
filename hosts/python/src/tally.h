/* One function's events, and the block counts that follow from them.
 *
 * What enters a block leaves by its silent edge, unless it stopped in the block or is still there:
 *
 *     entries(b) = arrivals(b) + the sum, over the silent edges p -> b,
 *                                of entries(p) - stops(p) - frames now in p
 *
 * A frame that was in a block before counting began is a stop of -1. */
#ifndef HOSTS_PYTHON_TALLY_H
#define HOSTS_PYTHON_TALLY_H

#include "hosts/python/src/flow.h"

#include <blockpipe/provider.h>

#include "base/array.h"

/* A frame that was caught at an instruction with an event, when counting began. The event may have
 * been missed, so the next thing that the frame does has to tell. */
typedef struct {
    const void *frame;
    uint32_t unit;
} caught_frame;

typedef struct {
    int64_t stops;
    int64_t present;
    int64_t promised; /* arrivals that were reported, and have yet to happen */
    int64_t entries;
    int64_t published;
    int64_t published_arms[FLOW_ARMS];
} block_tally;

#define SHARED_LANDING UINT32_MAX

typedef struct {
    /* For each unit, the place in `arrivals` of the arm that lands there, or SHARED_LANDING if
     * there are several. The other units have a spare place. */
    uint32_t *landing;
    int64_t *arrivals; /* by events but branches for each block, the spare, then the blocks' arms */
    bool careful;      /* branch events need more than `landing` */
    bool put_off;      /* where its frames are is unknown just now */
    bool fresh;        /* its frames in flight have yet to be entered */
    int events;        /* the local events that are switched on */
    block_tally *blocks;
    BP_ARRAY(caught_frame) caught;
    bp_function *function;
    flow_graph graph;
} tally;

/* NULL if memory ran out. */
tally *tally_create(PyCodeObject *code, bp_function *function);
void tally_destroy(tally *counts);

/* Events, by unit. `frame` is the one that they happened in. */
void tally_arrive(tally *counts, const void *frame, uint32_t unit);
void tally_branch(tally *counts, const void *frame, uint32_t from, uint32_t to);
void tally_take_arm(tally *counts, uint32_t from,
                    uint32_t to); /* for a tally that is not careful */
void tally_stop(tally *counts, uint32_t unit);
void tally_raise(tally *counts, const void *frame, uint32_t reported_unit, PyObject *exception);

/* These return false if the event tells nothing at this place, and need not come again. */
bool tally_jump(tally *counts, const void *frame, uint32_t from, uint32_t to);
bool tally_yield(tally *counts, uint32_t unit);
bool tally_instruction(tally *counts, const void *frame, uint32_t unit);

/* The instruction that a frame at this unit has begun and its block's count includes, or NO_UNIT.
 */
uint32_t tally_place(const flow_graph *graph, uint32_t unit);

/* A frame that is in flight as counting begins. */
void tally_inherit_frame(tally *counts, const void *frame, uint32_t unit);

/* A frame that is in flight at the next tally_publish(). */
void tally_note_frame(tally *counts, const void *frame, uint32_t unit);

/* Derives the counts and raises the provider's counters to them. */
void tally_publish(tally *counts, bool boundary);

/* Says that frames may have been missed, which matters only where counts are derived. */
void tally_doubt(tally *counts);

#endif
