#include "server/profile/store/forgetting.h"

#define LEAST_KEPT 2000

typedef struct {
    uint32_t function;
    bool is_needed;
    uint64_t samples;
    uint64_t executions;
} standing;

typedef struct {
    description_table *table;
    const sample_timeline *timeline;
} sample_tally;

static void count_samples(void *user, const row_entry *entry)
{
    const sample_tally *tally = user;
    const row_table *rows = tally->timeline->rows;
    path_spots spots = paths_spots(&rows->paths, rows->rows.items[entry->row].path);
    for (uint32_t level = 0; level < spots.depth; level++) {
        uint32_t index = rows->code.spots.items[path_spot(spots, level)].code;
        if (index >= rows->code.codes.count)
            continue;
        const code_range *code = &rows->code.codes.items[index];
        const traced_process *process = tally->timeline->table->processes.items[code->process];
        index = index_for_id(&process->record_functions, code->method_id);
        if (index != PROFILE_NONE)
            tally->table->described.items[index].samples += 1 + entry->samples;
    }
}

static int by_falling_standing(const void *left, const void *right)
{
    const standing *first = left, *second = right;
    int order = BP_COMPARE(second->is_needed, first->is_needed);
    order = order ? order : BP_COMPARE(second->samples, first->samples);
    order = order ? order : BP_COMPARE(second->executions, first->executions);
    return order ? order : BP_COMPARE(second->function, first->function);
}

/* One for each function. The caller frees the list. */
static standing *find_standings(const description_table *table)
{
    const profile *known = table->known.content;
    standing *all = bp_allocate(NULL, known->functions.count * sizeof *all);
    for (uint32_t index = 0; index < known->functions.count; index++) {
        const profile_function *function = &known->functions.items[index];
        all[index].function = index;
        all[index].executions = function->calls + profile_function_executions(function);
        all[index].is_needed |= index == table->unloaded;
        for (size_t site = 0; site < function->sites.count; site++)
            all[function->sites.items[site].caller].is_needed = true;
    }
    for (size_t index = 0; index < table->described.count; index++) {
        const described_function *described = &table->described.items[index];
        if (described->function == PROFILE_NONE)
            continue;
        all[described->function].is_needed |= !described->is_gone;
        all[described->function].samples += described->samples;
    }
    return all;
}

static void sweep(description_table *table, const process_table *processes, size_t most_gone)
{
    size_t count = table->known.content->functions.count;
    standing *all = find_standings(table);
    bool *stays = bp_allocate(NULL, count);
    bp_sort(all, count, sizeof *all, by_falling_standing);
    for (size_t index = 0; index < count && most_gone > 0; index++) {
        stays[all[index].function] = true;
        most_gone -= !all[index].is_needed;
    }
    descriptions_keep_only(table, processes, stays);
    bp_free(NULL, stays);
    bp_free(NULL, all);
}

/* A sweep goes through all that is kept, so it waits until half as much more is gone. */
void forgetting_follow(forgetting *self, description_table *table, sample_timeline *timeline)
{
    size_t loaded = table->described.count - table->free_descriptions.count - table->gone_count;
    self->most_loaded = loaded > self->most_loaded ? loaded : self->most_loaded;
    size_t kept = self->most_loaded > LEAST_KEPT ? self->most_loaded : LEAST_KEPT;
    if (!self->is_on || table->gone_count <= self->gone_count + (kept + self->gone_count) / 2)
        return;
    sample_tally tally = {table, timeline};
    timeline_release(timeline);
    rows_replay(timeline->rows, &self->position, 0, UINT64_MAX, count_samples, &tally);
    timeline_visit_open(timeline, count_samples, &tally);
    sweep(table, timeline->table, kept);
    self->gone_count = table->gone_count;
}
