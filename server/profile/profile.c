#include "server/profile/profile.h"

#include "base/buffer.h"
#include "base/glob.h"
#include "server/profile/sorted.h"
#include "server/support/format.h"

void profile_indexes_reset(profile_indexes *indexes, size_t count)
{
    indexes->count = bp_array_reserve(indexes, count) ? count : 0;
    for (size_t index = 0; index < indexes->count; index++)
        indexes->items[index] = PROFILE_NONE;
}

profile *profile_create(void)
{
    return bp_allocate(NULL, sizeof(profile));
}

void profile_function_drop_counts(profile_function *function)
{
    function->counts = PROFILE_COUNTS_NONE;
    function->calls = 0;
    bp_array_fini(&function->blocks);
    bp_array_fini(&function->early_exits);
    bp_array_fini(&function->late_entries);
    bp_array_fini(&function->unfinished);
    bp_array_fini(&function->flow);
    bp_array_fini(&function->arm_counts);
    bp_array_fini(&function->edges);
    for (size_t index = 0; index < function->sites.count; index++)
        bp_array_fini(&function->sites.items[index].block_counts);
    bp_array_fini(&function->sites);
}

void profile_function_fini(profile_function *function)
{
    profile_function_drop_counts(function);
    bp_free(NULL, function->name);
    bp_free(NULL, function->short_name);
    bp_free(NULL, function->source_path);
    bp_array_fini(&function->lines);
    bp_array_fini(&function->aliases);
    for (size_t index = 0; index < function->instances.count; index++)
        bp_array_fini(&function->instances.items[index].method_arguments);
    bp_array_fini(&function->instances);
}

void profile_gauge_fini(profile_gauge *gauge)
{
    bp_free(NULL, gauge->name);
    bp_free(NULL, gauge->unit);
    bp_array_fini(&gauge->peaks);
}

static void finish_measures(profile *self)
{
    for (measure_id measure = 0; measure < MEASURE_COUNT; measure++) {
        bp_array_fini(&self->measures[measure].stacks);
        bp_array_fini(&self->measures[measure].functions);
    }
    bp_free(NULL, self->stack_storage);
    for (size_t index = 0; index < self->tags.count; index++)
        bp_free(NULL, self->tags.items[index]);
    bp_array_fini(&self->tags);
    for (size_t index = 0; index < self->gauges.count; index++)
        profile_gauge_fini(&self->gauges.items[index]);
    bp_array_fini(&self->gauges);
}

static void finish_spans(profile_spans *spans)
{
    for (size_t index = 0; index < spans->count; index++)
        bp_free(NULL, spans->items[index].name);
    bp_array_fini(spans);
}

void profile_destroy(profile *self)
{
    if (!self)
        return;
    for (size_t index = 0; index < self->modules.count; index++) {
        bp_free(NULL, self->modules.items[index].path);
        bp_free(NULL, self->modules.items[index].name);
    }
    for (size_t index = 0; index < self->functions.count; index++)
        profile_function_fini(&self->functions.items[index]);
    for (size_t index = 0; index < self->types.count; index++) {
        bp_free(NULL, self->types.items[index].name);
        bp_array_fini(&self->types.items[index].arguments);
    }
    for (size_t index = 0; index < self->threads.count; index++)
        bp_free(NULL, self->threads.items[index].name);
    finish_measures(self);
    finish_spans(&self->frames);
    finish_spans(&self->pauses);
    for (size_t index = 0; index < self->labels.count; index++) {
        bp_free(NULL, self->labels.items[index].name);
        bp_array_fini(&self->labels.items[index].changes);
    }
    bp_array_fini(&self->labels);
    bp_array_fini(&self->modules);
    bp_array_fini(&self->functions);
    bp_array_fini(&self->types);
    bp_array_fini(&self->locations);
    for (size_t index = 0; index < self->processes.count; index++)
        bp_free(NULL, self->processes.items[index].command);
    bp_array_fini(&self->processes);
    bp_array_fini(&self->threads);
    bp_free(NULL, self->runtime);
    bp_free(NULL, self->command);
    bp_free(NULL, self->notice);
    bp_free(NULL, self->filters);
    bp_free(NULL, self->cut_reason);
    bp_free(NULL, self);
}

uint64_t profile_function_executions(const profile_function *function)
{
    if (function->counts != PROFILE_COUNTS_BLOCKS || function->blocks.count == 0)
        return function->calls;
    uint64_t sum = 0;
    for (size_t index = 0; index < function->blocks.count; index++)
        sum += function->blocks.items[index].count;
    return sum;
}

const char *profile_function_path(const profile *self, const profile_function *function)
{
    return function->source_path ? function->source_path
                                 : self->modules.items[function->module].path;
}

uint32_t profile_function_line_at(const profile_function *function, uint32_t offset)
{
    size_t begun = sorted_count_below(&function->lines, offset, offset + UINT64_C(1));
    return begun > 0 ? function->lines.items[begun - 1].line : 0;
}

bool profile_function_matches(const profile *self, const profile_function *function,
                              const char *glob)
{
    const profile_module *module = &self->modules.items[function->module];
    return bp_glob_selects_function(glob,
                                    &(bp_glob_function){.name = function->name,
                                                        .short_name = function->short_name,
                                                        .module_name = module->name,
                                                        .module_path = module->path,
                                                        .source_path = function->source_path});
}

bool profile_function_is_named(const profile *self, const profile_function *function,
                               const char *glob)
{
    static const char *const prefixes[] = {"", "*.", "*:"};
    bool matches = false;
    for (size_t index = 0; index < BP_COUNT_OF(prefixes) && !matches; index++) {
        char *longer = format_text("%s%s", prefixes[index], glob);
        matches = profile_function_matches(self, function, longer);
        bp_free(NULL, longer);
    }
    return matches;
}

static int by_falling_duration(const void *left, const void *right)
{
    const profile_span *first = left;
    const profile_span *second = right;
    return first->duration_ns != second->duration_ns
               ? BP_COMPARE(second->duration_ns, first->duration_ns)
               : BP_COMPARE(first->start_ns, second->start_ns);
}

void profile_spans_keep_longest(profile_spans *spans, size_t count)
{
    bp_array_sort(spans, by_falling_duration);
    while (spans->count > count)
        bp_free(spans->allocator, spans->items[--spans->count].name);
}

size_t profile_listed_thread_count(const profile *self)
{
    size_t count = 0;
    for (size_t index = 0; index < self->threads.count; index++)
        count += !self->threads.items[index].is_unlisted;
    return count;
}

profile_sum *profile_thread_sums(const profile *self, measure_id measure)
{
    const profile_stacks *stacks = &self->measures[measure].stacks;
    profile_sum *sums = bp_allocate(NULL, self->threads.count * sizeof *sums);
    for (size_t index = 0; index < stacks->count; index++)
        profile_sum_add(&sums[stacks->items[index].thread], &stacks->items[index]);
    return sums;
}
