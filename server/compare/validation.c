#include "server/compare/validation.h"

static void add_finding(validation *self, finding_kind kind, finding found)
{
    *bp_array_push(&self->groups[kind].findings) = found;
    self->groups[kind].executions += found.run_count;
}

static bool has_block_counts(const profile_function *function)
{
    return function->counts == PROFILE_COUNTS_BLOCKS && function->blocks.count > 0;
}

static void find_cold_code(validation *self, const profile_function *base, finding whole)
{
    const profile_function *run = whole.function;
    bool base_ran = whole.base_count > 0 || base->calls > 0;
    if (!has_block_counts(run)) {
        if (!base_ran)
            add_finding(self, FINDING_COLD, whole);
        return;
    }
    for (size_t index = 0; index < run->blocks.count; index++) {
        const profile_block *block = &run->blocks.items[index];
        bool cold = has_block_counts(base) ? base->blocks.items[index].count == 0 : !base_ran;
        if (cold && block->count > 0)
            add_finding(self, FINDING_COLD,
                        (finding){run, whole.module, whole.file, block->offset, block->line, 0,
                                  block->count});
    }
}

static void check_function(validation *self, const function_pair *pair, const profile *run_profile)
{
    const profile_function *base = pair->functions[SIDE_BASE];
    const profile_function *run = pair->functions[SIDE_NEW];
    finding whole = {.function = run,
                     .module = &run_profile->modules.items[run->module],
                     .file = profile_function_path(run_profile, run),
                     .offset = PROFILE_NONE,
                     .line = run->line,
                     .base_count = base ? profile_function_executions(base) : 0,
                     .run_count = profile_function_executions(run)};
    if (whole.run_count == 0)
        return;
    self->executions += whole.run_count;
    if (!base || base->counts == PROFILE_COUNTS_NONE)
        add_finding(self, FINDING_LACKING, whole);
    else if (!pair->same_code)
        add_finding(self, FINDING_CHANGED, whole);
    else
        find_cold_code(self, base, whole);
}

static int compare_findings(const void *left_finding, const void *right_finding)
{
    const finding *left = left_finding;
    const finding *right = right_finding;
    int order = BP_COMPARE(right->run_count, left->run_count);
    if (order == 0)
        order = strcmp(left->file, right->file);
    if (order == 0)
        order = BP_COMPARE(left->line, right->line);
    if (order == 0)
        order = BP_COMPARE(left->function, right->function);
    return order != 0 ? order : BP_COMPARE(left->offset, right->offset);
}

void validation_init(validation *self, const pairing *pairs)
{
    *self = (validation){0};
    for (size_t index = 0; index < pairs->pairs.count; index++)
        if (pairs->pairs.items[index].functions[SIDE_NEW])
            check_function(self, &pairs->pairs.items[index], pairs->profiles[SIDE_NEW]);
    for (int kind = 0; kind < FINDING_KIND_COUNT; kind++)
        bp_array_sort(&self->groups[kind].findings, compare_findings);
}

void validation_fini(validation *self)
{
    for (int kind = 0; kind < FINDING_KIND_COUNT; kind++)
        bp_array_fini(&self->groups[kind].findings);
}

bool validation_has_findings(const validation *self)
{
    for (int kind = 0; kind < FINDING_KIND_COUNT; kind++)
        if (self->groups[kind].findings.count > 0)
            return true;
    return false;
}
