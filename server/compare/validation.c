#include "server/compare/validation.h"

#include "base/map.h"
#include "server/profile/function_key.h"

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

static uint32_t name_key(function_keys *names, const profile *source,
                         const profile_function *function)
{
    return function_keys_add(names, source->modules.items[function->module].path, function,
                             KEY_NAME);
}

/* A run that holds two versions of a file can pair only one with the base. The other version of a
 * function is then changed code, and not code that the base lacks. */
static function_pair with_other_version(function_pair pair, const profile *run_profile,
                                        const bp_map *paired, function_keys *names)
{
    const profile_function *run = pair.functions[SIDE_NEW];
    const function_pair *namesake = bp_map_find_pointer(paired, name_key(names, run_profile, run));
    if (pair.functions[SIDE_BASE] || !namesake ||
        namesake->functions[SIDE_NEW]->module == run->module)
        return pair;
    return function_pair_of(namesake->functions[SIDE_BASE], run);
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
    const profile *run = pairs->profiles[SIDE_NEW];
    bp_map paired = {0};
    function_keys names = {0};
    for (size_t index = 0; index < run->functions.count; index++) {
        function_pair *pair = &pairs->pairs.items[pairs->pair_of[SIDE_NEW][index]];
        if (pair->functions[SIDE_BASE])
            bp_map_put_pointer(&paired, name_key(&names, run, &run->functions.items[index]), pair);
    }
    for (size_t index = 0; index < run->functions.count; index++) {
        function_pair pair = with_other_version(pairs->pairs.items[pairs->pair_of[SIDE_NEW][index]],
                                                run, &paired, &names);
        check_function(self, &pair, run);
    }
    bp_map_fini(&paired);
    function_keys_fini(&names);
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
