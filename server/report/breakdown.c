#include "server/report/breakdown.h"

#include "base/map.h"
#include "server/profile/sorted.h"

static int by_falling_value(const void *left, const void *right)
{
    const tag_total *first = left;
    const tag_total *second = right;
    int order = BP_COMPARE(second->value, first->value);
    return order != 0 ? order : strcmp(first->name, second->name);
}

tag_totals breakdown_by_tag(const profile *source, measure_id measure)
{
    const profile_stacks *stacks = &source->measures[measure].stacks;
    uint64_t *values = bp_allocate(NULL, (source->tags.count + 1) * sizeof *values);
    for (size_t index = 0; index < stacks->count; index++)
        values[stacks->items[index].tag] += stacks->items[index].value;
    tag_totals totals = {0};
    for (size_t tag = 1; tag < source->tags.count; tag++)
        if (values[tag] > 0)
            *bp_array_push(&totals) = (tag_total){source->tags.items[tag], values[tag]};
    bp_free(NULL, values);
    bp_array_sort(&totals, by_falling_value);
    return totals;
}

static process_total *total_of(process_totals *totals, bp_map *places, uint64_t pid)
{
    uint64_t *place = bp_map_insert(places, pid);
    if (*place == 0) {
        bp_array_push(totals)->pid = pid;
        *place = totals->count;
    }
    return &totals->items[*place - 1];
}

static int by_falling_running_time(const void *left, const void *right)
{
    const process_total *first = left;
    const process_total *second = right;
    int order = BP_COMPARE(second->time.ns - second->time.waiting_ns,
                           first->time.ns - first->time.waiting_ns);
    return order != 0 ? order : BP_COMPARE(first->pid, second->pid);
}

/* A merged trace's own pid, if it has none, is no process. */
process_totals breakdown_by_process(const profile *source)
{
    process_totals totals = {0};
    bp_map places = {0};
    for (size_t index = 0; index < source->processes.count; index++)
        if (source->processes.items[index].pid != 0)
            total_of(&totals, &places, source->processes.items[index].pid)->command =
                source->processes.items[index].command;
    profile_sum *times = profile_thread_sums(source, MEASURE_TIME);
    for (size_t index = 0; index < source->threads.count; index++)
        profile_sum_merge(&total_of(&totals, &places, source->threads.items[index].pid)->time,
                          &times[index]);
    bp_free(NULL, times);
    bp_map_fini(&places);
    bp_array_sort(&totals, by_falling_running_time);
    return totals;
}

static bool stops(const profile *source, const profile_span *pause, uint32_t thread)
{
    return pause->thread == thread ||
           (pause->stops_process &&
            source->threads.items[pause->thread].pid == source->threads.items[thread].pid);
}

/* The pauses from `*first` up to the one that this gives may overlap the span. */
static size_t pauses_near(const profile *source, const profile_span *span, size_t *first)
{
    uint64_t longest_ns = source->longest_pause_ns;
    *first = sorted_count_below(&source->pauses, start_ns,
                                span->start_ns > longest_ns ? span->start_ns - longest_ns : 0);
    return sorted_count_below(&source->pauses, start_ns, span->start_ns + span->duration_ns);
}

size_t breakdown_pauses_to_search(const profile *source, const profile_span *span)
{
    size_t first = 0;
    size_t end = pauses_near(source, span, &first);
    return end - first;
}

uint64_t breakdown_paused_ns(const profile *source, const profile_span *span)
{
    const profile_spans *pauses = &source->pauses;
    uint64_t end_ns = span->start_ns + span->duration_ns;
    uint64_t reached_ns = span->start_ns;
    uint64_t paused_ns = 0;
    size_t index = 0;
    for (size_t end = pauses_near(source, span, &index); index < end; index++) {
        const profile_span *pause = &pauses->items[index];
        uint64_t from_ns = pause->start_ns > reached_ns ? pause->start_ns : reached_ns;
        uint64_t until_ns = pause->start_ns + pause->duration_ns;
        until_ns = until_ns < end_ns ? until_ns : end_ns;
        if (until_ns > from_ns && stops(source, pause, span->thread)) {
            paused_ns += until_ns - from_ns;
            reached_ns = until_ns;
        }
    }
    return paused_ns;
}
