#include "server/report/ranking.h"

#include "server/profile/function_key.h"

typedef struct {
    uint64_t keys[5]; /* larger comes first */
    const char *name;
    uint32_t index;
} ranked;

static int by_keys(const void *left, const void *right)
{
    const ranked *first = left;
    const ranked *second = right;
    for (size_t index = 0; index < BP_COUNT_OF(first->keys); index++)
        if (first->keys[index] != second->keys[index])
            return BP_COMPARE(second->keys[index], first->keys[index]);
    int names = strcmp(first->name, second->name);
    return names ? names : BP_COMPARE(first->index, second->index);
}

static ranked rank(const profile *source, uint32_t index, ranking_order order)
{
    const profile_function *function = &source->functions.items[index];
    uint64_t nearness = order == RANK_AS_IN_JSON
                            ? 0
                            : profile_function_sums(source, source->measure, index).nearness;
    uint64_t executions = profile_function_executions(function);
    uint64_t keys[] = {[RANK_BY_SELF] = function->self.value,
                       [RANK_BY_RUNNING] = function->self.value - function->self.waiting_ns,
                       [RANK_BY_TOTAL] = function->total.value,
                       [RANK_BY_CALLS] = function->calls,
                       [RANK_BY_BLOCKS] = executions,
                       [RANK_AS_IN_JSON] = function->self.value};
    return (ranked){
        {keys[order], function->self.samples, nearness, function->total.value, executions},
        function->name,
        index};
}

profile_indexes ranking_of(const profile *source, ranking_order order)
{
    BP_ARRAY(ranked) entries = {0};
    for (uint32_t index = 0; index < source->functions.count; index++) {
        const profile_function *function = &source->functions.items[index];
        if (!source->narrowed || function->total.samples > 0 || function->total.value > 0 ||
            function->counts != PROFILE_COUNTS_NONE || function->edges.count > 0)
            *bp_array_push(&entries) = rank(source, index, order);
    }
    bp_array_sort(&entries, by_keys);
    profile_indexes ranking = {0};
    for (size_t index = 0; index < entries.count; index++)
        *bp_array_push(&ranking) = entries.items[index].index;
    bp_array_fini(&entries);
    return ranking;
}

/* Within one version of a file the line tells functions apart, but an edit may move it. So a
 * function's namesakes are taken for its versions once two of them are known to be such. */
typedef struct {
    uint32_t first;
    uint32_t seen;
    bool versioned;
} namesakes;

profile_indexes ranking_versions(const profile *source)
{
    function_keys keys = {0};
    BP_ARRAY(namesakes) groups = {0};
    profile_indexes versions = {0};
    for (uint32_t index = 0; index < source->functions.count; index++) {
        const profile_function *function = &source->functions.items[index];
        uint32_t number = *bp_array_push(&versions) =
            function_keys_add(&keys, source->modules.items[function->module].path, function,
                              KEY_NAME | KEY_POSITION | KEY_TOKEN);
        namesakes *group = number < groups.count ? &groups.items[number] : bp_array_push(&groups);
        const profile_function *first = &source->functions.items[group->first];
        if (group->seen++ == 0)
            group->first = index;
        else if (first->module != function->module || first->line == function->line)
            group->versioned = true;
    }
    for (size_t index = 0; index < groups.count; index++)
        groups.items[index].seen = 0;
    for (size_t index = 0; index < versions.count; index++) {
        namesakes *group = &groups.items[versions.items[index]];
        versions.items[index] = group->versioned ? ++group->seen : 0;
    }
    function_keys_fini(&keys);
    bp_array_fini(&groups);
    return versions;
}
