/* What a watch keeps between its updates.
 *
 * Each update names the spots anew, in a new profile, where a function may have another index. So
 * a watch gives functions numbers of its own, and starts over if a spot has changed its number or
 * its line. */
#ifndef SERVER_PROFILE_STORE_WATCH_H
#define SERVER_PROFILE_STORE_WATCH_H

#include "server/profile/function_key.h"
#include "server/profile/store/stacks.h"
#include "server/profile/watch.h"

typedef struct {
    uint64_t values[2];        /* running and waiting */
    uint32_t change;           /* among the update's, plus 1; 0 if it has none */
    uint32_t first_level : 30; /* past the runtime's machinery */
    uint32_t lacks_cut_mark : 1;
    uint32_t is_parked : 1; /* so its waiting is folded away */
} watched_path;

typedef struct {
    uint32_t number; /* of its function, plus 1; 0 if no selected stack has the spot */
    uint32_t frame;  /* in the tree */
    uint32_t line;
} watched_spot;

typedef struct {
    function_sums sums;
    uint32_t function; /* in the latest profile */
    uint32_t frame;
} watched_function;

/* The samples of a thread's resting row stay here, and join the others if the thread moves. */
typedef struct {
    uint32_t row; /* or PROFILE_NONE */
    bool has_others;
    uint64_t samples;
    uint64_t ns;
} watched_thread;

typedef struct {
    uint32_t path;
    uint64_t value;
} path_gain;

/* All that is thrown away to start over. Zeroed, it has seen nothing. */
typedef struct {
    bool has_begun;
    replay_position position;
    BP_ARRAY(row_entry) open; /* the samples that were added before they had a weight */
    BP_ARRAY(profile_sum) lanes;
    BP_ARRAY(watched_thread) threads;
    BP_ARRAY(watched_path) paths;
    BP_ARRAY(watched_spot) spots;
    bp_intern numbers;
    BP_ARRAY(watched_function) functions;
    function_keys frames;          /* a function's versions share one */
    profile_indexes frame_numbers; /* a function's number for each of those */
    path_sums sums;
    BP_ARRAY(path_gain) gains; /* of the latest update */
    bool has_all_gains;
    stack_tree *tree; /* NULL until it is asked for */
    bool is_inverted;
} watched_state;

struct profile_watch {
    profile_store *store;
    watched_state kept;
    bool is_all_idle;
    bool running_only;

    /* Of the latest update. */
    uint64_t update_count;
    profile *latest;
    query_scope scope;
    profile_indexes spot_locations;
};

/* As values_select(). */
bool watch_select(profile_watch *watch, method_naming *naming, const profile_selection *selection);

static inline bool watch_selects_lane(const profile_watch *watch, const query_scope *scope,
                                      row_lane lane)
{
    return !(watch->running_only && lane.waiting) &&
           scope->threads.items[lane.thread] != PROFILE_NONE;
}

/* `values` are the path's, or what it gains. */
static inline stack_weight watch_weigh(const watched_path *path, const uint64_t values[2])
{
    uint64_t waiting_ns = path->is_parked ? 0 : values[true];
    return (stack_weight){values[false] + waiting_ns, .waiting_ns = waiting_ns};
}

#endif
