/* Turns a store's rows into a profile's sums and stacks. */
#ifndef SERVER_PROFILE_STORE_STACKS_H
#define SERVER_PROFILE_STORE_STACKS_H

#include "server/profile/idle.h"
#include "server/profile/store/frames.h"

/* The rows as the store's scope has them. */
typedef struct {
    profile_store *store;
    frame_finder frames;
    stack_row *rows;              /* the store's, or a copy with the values of the scope */
    const row_lane *lanes;        /* with the store's threads */
    profile_indexes resting_rows; /* by thread of the store: its idle row, or PROFILE_NONE */
    idle_judge judge;
    bool running_only;
} row_selection;

void row_selection_init(row_selection *work, profile_store *store, method_naming *naming,
                        const profile_selection *selection);
void row_selection_fini(row_selection *work);

static inline bool selects_row(const row_selection *work, const stack_row *row)
{
    return (row->samples > 0 || row->value > 0) &&
           !(work->running_only && work->lanes[row->lane].waiting) &&
           work->store->scope.threads.items[work->lanes[row->lane].thread] != PROFILE_NONE;
}

/* A thread that was only ever seen waiting under one stack did nothing while we watched. */
static inline bool is_resting(const row_selection *work, uint32_t row)
{
    return work->resting_rows.items[work->lanes[work->rows[row].lane].thread] == row;
}

/* What is known of the time only once its stacks have their frames. */
typedef struct {
    profile_sum idle;
    uint64_t cut_samples;
    uint64_t stackless_samples;
    uint64_t unresolved_samples;
} path_sums;

/* Set the first member, and leave the rest zero. */
typedef struct {
    row_selection *work;
    profile_indexes latest; /* for each function, the turn in which it last gained */
    uint32_t turn;
} function_tally;

/* Adds so much under a trimmed stack to `sums`, and unless the stack is idle to its functions. */
void totals_add_stack(function_tally *tally, measure_id measure, const profile_stack *stack,
                      profile_sum more, path_sums *sums);

/* Where no thread did anything else, what they wait for is all that there is to see. */
static inline bool totals_are_all_idle(const profile *result, const path_sums *sums)
{
    return sums->idle.samples > 0 && sums->idle.ns >= result->measures[MEASURE_TIME].sum.ns;
}

void totals_set_path_sums(profile *result, const path_sums *sums);

/* Sets the sums of the measures and of the functions, and the samples that are flawed. */
void totals_add_up(row_selection *work);

/* Sets the stacks, and the store's `row_stacks`. */
void stacks_spell_out(row_selection *work);

/* An empty one. */
profile_stack stacks_frameless(const row_selection *work, row_lane lane);

/* Sets one stack without frames for each lane, or each row whose frames give its tag. */
void stacks_add_frameless(row_selection *work);

#endif
