/* Adds the rows up by function. It makes no stacks, so it takes little memory however many there
 * are, and it walks the frames of a path once for all its threads. */
#include "server/profile/store/stacks.h"

typedef struct {
    uint64_t samples;
    uint64_t value;
    uint32_t lane; /* any of them */
} __attribute__((packed, aligned(4))) path_total;

/* Recursion counts once. */
static void add_to_functions(function_tally *tally, profile_measure *measure,
                             const profile_stack *stack, profile_sum more)
{
    const profile *result = tally->work->frames.result;
    bp_array_fill_to(&measure->functions, result->functions.count);
    bp_array_fill_to(&tally->latest, result->functions.count);
    const profile_location *locations = result->locations.items;
    function_sums *sums = measure->functions.items;
    uint32_t *latest = tally->latest.items;
    uint32_t turn = ++tally->turn;
    if (stack->depth > 0)
        profile_sum_merge(&sums[locations[stack->locations[0]].function].self, &more);
    for (uint32_t level = 0; level < stack->depth; level++) {
        uint32_t function = locations[stack->locations[level]].function;
        if (latest[function] == turn)
            continue;
        profile_sum_merge(&sums[function].total, &more);
        sums[function].nearness += profile_nearness(more.value, level);
        latest[function] = turn;
    }
}

void totals_add_stack(function_tally *tally, measure_id measure, const profile_stack *stack,
                      profile_sum more, path_sums *sums)
{
    const frame_finder *finder = &tally->work->frames;
    if (measure == MEASURE_TIME) {
        sums->cut_samples += stack->cut ? more.samples : 0;
        sums->stackless_samples += stack->depth == 0 ? more.samples : 0;
        sums->unresolved_samples += frames_are_unresolved(finder, stack) ? more.samples : 0;
    }
    if (stack->idle)
        profile_sum_merge(&sums->idle, &more);
    else
        add_to_functions(tally, &finder->result->measures[measure], stack, more);
}

void totals_set_path_sums(profile *result, const path_sums *sums)
{
    result->idle = sums->idle;
    result->cut_stack_samples = sums->cut_samples;
    result->stackless_samples = sums->stackless_samples;
    result->unresolved_samples = sums->unresolved_samples;
}

static void add_path(function_tally *tally, uint32_t path, path_total total, bool rests,
                     path_sums *sums)
{
    row_selection *work = tally->work;
    profile *result = work->frames.result;
    row_lane lane = work->lanes[total.lane];
    profile_stack stack = {.waiting = lane.waiting};
    profile_sum more = {total.samples, {total.value}, lane.waiting ? total.value : 0};
    if (!frames_find(&work->frames, path, &stack))
        return;
    frames_trim(&work->frames, lane, &stack);
    profile_sum_merge(&result->measures[lane.measure].sum, &more);
    stack.idle = result->folds_idle && (rests || idle_is_parked(&work->judge, &stack));
    totals_add_stack(tally, lane.measure, &stack, more, sums);
}

/* The rows of one measure and state. `totals` has a zero for each path, before and after. */
static void add_alike(function_tally *tally, row_lane kind, path_total *totals, path_sums *sums)
{
    const row_selection *work = tally->work;
    const row_table *table = &work->store->rows;
    for (const stack_row *row = work->rows; row < work->rows + table->rows.count; row++) {
        row_lane lane = work->lanes[row->lane];
        if (lane.measure != kind.measure || lane.waiting != kind.waiting || !selects_row(work, row))
            continue;
        path_total *total = &totals[row->path];
        if (is_resting(work, (uint32_t)(row - work->rows)))
            add_path(tally, row->path, (path_total){row->samples, row->value, row->lane}, true,
                     sums);
        else
            *total =
                (path_total){total->samples + row->samples, total->value + row->value, row->lane};
    }
    for (uint32_t path = 0; path < table->paths.ends.count; path++) {
        if (totals[path].samples > 0 || totals[path].value > 0)
            add_path(tally, path, totals[path], false, sums);
        totals[path] = (path_total){0};
    }
}

static path_sums add_all(row_selection *work)
{
    path_sums sums = {0};
    const row_table *table = &work->store->rows;
    function_tally tally = {.work = work};
    path_total *totals = bp_allocate(NULL, table->paths.ends.count * sizeof *totals);
    bool is_added[MEASURE_COUNT][2] = {0};
    for (uint32_t index = 0; table->rows.count > 0 && index < table->lanes.count; index++) {
        row_lane lane = work->lanes[index];
        if (!is_added[lane.measure][lane.waiting])
            add_alike(&tally, lane, totals, &sums);
        is_added[lane.measure][lane.waiting] = true;
    }
    bp_free(NULL, totals);
    bp_array_fini(&tally.latest);
    return sums;
}

void totals_add_up(row_selection *work)
{
    profile *result = work->frames.result;
    path_sums sums = add_all(work);
    if (totals_are_all_idle(result, &sums)) {
        result->folds_idle = false;
        for (measure_id measure = 0; measure < MEASURE_COUNT; measure++) {
            result->measures[measure].sum = (profile_sum){0};
            result->measures[measure].functions.count = 0;
        }
        sums = add_all(work);
    }
    totals_set_path_sums(result, &sums);
}
