#include "server/profile/sums.h"

#include "server/profile/idle.h"

static bool have_same_frames(const profile_stack *first, const profile_stack *second)
{
    return first->locations == second->locations && first->depth == second->depth;
}

/* `latest` has, for each function, the turn in which it last gained: recursion counts once. */
static void add_frames(const profile *source, const profile_stack *stack, const profile_sum *sum,
                       function_sums *sums, uint32_t *latest, uint32_t turn)
{
    const profile_location *locations = source->locations.items;
    if (stack->depth > 0)
        profile_sum_merge(&sums[locations[stack->locations[0]].function].self, sum);
    for (uint32_t level = 0; level < stack->depth; level++) {
        uint32_t function = locations[stack->locations[level]].function;
        if (latest[function] != turn)
            profile_sum_merge(&sums[function].total, sum);
        latest[function] = turn;
    }
}

/* Stacks with the same frames lie together, so their frames are walked once. */
function_sums *sums_by_function(const profile *source, measure_id measure)
{
    const profile_stacks *stacks = &source->measures[measure].stacks;
    function_sums *sums = bp_allocate(NULL, source->functions.count * sizeof *sums);
    uint32_t *latest = bp_allocate(NULL, source->functions.count * sizeof *latest);
    profile_sum sum = {0};
    for (uint32_t index = 0; index < stacks->count; index++) {
        const profile_stack *stack = &stacks->items[index];
        if (!profile_folds(source, stack))
            profile_sum_add(&sum, stack);
        if (index + 1 < stacks->count && have_same_frames(stack, stack + 1))
            continue;
        add_frames(source, stack, &sum, sums, latest, index + 1);
        sum = (profile_sum){0};
    }
    bp_free(NULL, latest);
    return sums;
}

profile_sum *sums_by_thread(const profile *source, measure_id measure)
{
    const profile_stacks *stacks = &source->measures[measure].stacks;
    profile_sum *sums = bp_allocate(NULL, source->threads.count * sizeof *sums);
    for (size_t index = 0; index < stacks->count; index++)
        profile_sum_add(&sums[stacks->items[index].thread], &stacks->items[index]);
    return sums;
}

void sums_show_measure(profile *source, measure_id measure, bool folds_idle)
{
    source->measure = measure;
    source->stacks = source->measures[measure].stacks;
    source->whole = source->measures[measure].sum;
    source->folds_idle = folds_idle && measure == MEASURE_TIME;
    if (source->folds_idle) {
        idle_mark_stacks(source);
        source->whole.samples -= source->idle.samples;
        source->whole.ns -= source->idle.ns;
        source->whole.waiting_ns -= source->idle.waiting_ns;
    }
    function_sums *sums = sums_by_function(source, measure);
    for (size_t index = 0; index < source->functions.count; index++) {
        source->functions.items[index].self = sums[index].self;
        source->functions.items[index].total = sums[index].total;
    }
    bp_free(NULL, sums);
}
