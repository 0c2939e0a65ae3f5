/* Turns a store's rows into a profile's sums and stacks. */
#ifndef SERVER_PROFILE_STORE_STACKS_H
#define SERVER_PROFILE_STORE_STACKS_H

#include "server/profile/idle.h"
#include "server/profile/store/frames.h"

/* The rows as the store's scope has them. */
typedef struct {
    profile_store *store;
    frame_finder frames;
    stack_row *rows;       /* the store's, or a copy with the values of the scope */
    const row_lane *lanes; /* with the store's threads */
    uint32_t *thread_rows; /* how many rows of time each of those has */
    idle_judge judge;
    bool running_only;
} row_selection;

static inline bool selects_row(const row_selection *work, const stack_row *row)
{
    return (row->samples > 0 || row->value > 0) &&
           !(work->running_only && work->lanes[row->lane].waiting) &&
           work->store->scope.threads.items[work->lanes[row->lane].thread] != PROFILE_NONE;
}

/* A thread that was only ever seen waiting under one stack did nothing while we watched. */
static inline bool never_moved(const row_selection *work, row_lane lane)
{
    return lane.waiting && work->thread_rows[lane.thread] == 1;
}

/* Sets the sums of the measures and of the functions, and the samples that are flawed. */
void totals_add_up(row_selection *work);

/* Sets the stacks, and the store's `row_stacks`. */
void stacks_spell_out(row_selection *work);

/* Sets one stack without frames for each lane. */
void stacks_add_frameless(const row_selection *work);

#endif
