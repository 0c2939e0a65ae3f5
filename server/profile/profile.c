#include "server/profile/profile.h"

#include "base/text.h"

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
    bp_array_fini(&function->edges);
    for (size_t index = 0; index < function->sites.count; index++)
        bp_array_fini(&function->sites.items[index].block_counts);
    bp_array_fini(&function->sites);
}

static void finish_function(profile_function *function)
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

static void finish_measures(profile *self)
{
    for (measure_id measure = 0; measure < MEASURE_COUNT; measure++)
        bp_array_fini(&self->measures[measure].stacks);
    bp_free(NULL, self->stack_storage);
    for (size_t index = 0; index < self->tags.count; index++)
        bp_free(NULL, self->tags.items[index]);
    bp_array_fini(&self->tags);
    for (size_t index = 0; index < self->gauges.count; index++) {
        bp_free(NULL, self->gauges.items[index].name);
        bp_free(NULL, self->gauges.items[index].unit);
        bp_array_fini(&self->gauges.items[index].readings);
    }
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
        finish_function(&self->functions.items[index]);
    for (size_t index = 0; index < self->types.count; index++) {
        bp_free(NULL, self->types.items[index].name);
        bp_array_fini(&self->types.items[index].arguments);
    }
    for (size_t index = 0; index < self->threads.count; index++)
        bp_free(NULL, self->threads.items[index].name);
    finish_measures(self);
    finish_spans(&self->frames);
    finish_spans(&self->pauses);
    bp_array_fini(&self->modules);
    bp_array_fini(&self->functions);
    bp_array_fini(&self->types);
    bp_array_fini(&self->locations);
    bp_array_fini(&self->threads);
    bp_free(NULL, self->runtime);
    bp_free(NULL, self->command);
    bp_free(NULL, self->notice);
    bp_free(NULL, self->cut_reason);
    bp_free(NULL, self);
}

/* Goes through a function's code by rising offset, knowing how often each place was reached. */
typedef struct {
    const profile_function *function;
    size_t next_block;
    size_t next_exit;
    uint64_t count;
} code_walk;

static void walk_to(code_walk *walk, uint32_t offset)
{
    const profile_function *function = walk->function;
    while (walk->next_block < function->blocks.count &&
           function->blocks.items[walk->next_block].offset <= offset)
        walk->count = function->blocks.items[walk->next_block++].count;
    uint32_t start = walk->next_block ? function->blocks.items[walk->next_block - 1].offset : 0;
    for (; walk->next_exit < function->early_exits.count; walk->next_exit++) {
        const profile_early_exit *left = &function->early_exits.items[walk->next_exit];
        if (left->offset >= offset)
            break;
        if (left->offset >= start)
            walk->count -= left->count < walk->count ? left->count : walk->count;
    }
}

static uint64_t largest_count_between(code_walk *walk, uint32_t start, uint32_t end)
{
    const profile_function *function = walk->function;
    walk_to(walk, start);
    uint64_t largest = walk->count;
    while (walk->next_block < function->blocks.count &&
           function->blocks.items[walk->next_block].offset < end) {
        walk_to(walk, function->blocks.items[walk->next_block].offset);
        if (walk->count > largest)
            largest = walk->count;
    }
    return largest;
}

static int by_line_then_largest(const void *left, const void *right)
{
    const profile_line_count *first = left;
    const profile_line_count *second = right;
    return first->line != second->line ? BP_COMPARE(first->line, second->line)
                                       : BP_COMPARE(second->count, first->count);
}

void profile_line_counts_settle(profile_line_counts *counts)
{
    bp_array_sort(counts, by_line_then_largest);
    size_t kept = 0;
    for (size_t index = 0; index < counts->count; index++)
        if (counts->items[index].line != (kept > 0 ? counts->items[kept - 1].line : 0))
            counts->items[kept++] = counts->items[index];
    counts->count = kept;
}

void profile_function_line_counts(const profile_function *function, profile_line_counts *counts)
{
    counts->count = 0;
    if (function->counts != PROFILE_COUNTS_BLOCKS)
        return;
    code_walk walk = {.function = function};
    for (size_t index = 0; index < function->lines.count; index++) {
        const profile_line *stretch = &function->lines.items[index];
        uint32_t end = index + 1 < function->lines.count ? stretch[1].offset : UINT32_MAX;
        uint64_t count = largest_count_between(&walk, stretch->offset, end);
        *bp_array_push(counts) = (profile_line_count){stretch->line, count};
    }
    profile_line_counts_settle(counts);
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
    size_t low = 0;
    size_t high = function->lines.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (function->lines.items[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? function->lines.items[low - 1].line : 0;
}

bool profile_function_matches(const profile *self, const profile_function *function,
                              const char *glob)
{
    const char *module = self->modules.items[function->module].name;
    bp_buffer whole = {0};
    bp_buffer_printf(&whole, "%s!%s", module, function->name);
    char *qualified = bp_buffer_take_text(&whole);
    char *name = qualified + strlen(module) + 1;
    bool matches = bp_glob_matches(glob, module) || bp_glob_matches(glob, qualified) ||
                   bp_glob_matches(glob, name);
    char *signature = strchr(name, '(');
    if (!matches && signature) {
        *signature = '\0';
        matches = bp_glob_matches(glob, qualified) || bp_glob_matches(glob, name);
    }
    bp_free(NULL, qualified);
    return matches;
}

bool profile_function_is_named(const profile *self, const profile_function *function,
                               const char *glob)
{
    static const char *const prefixes[] = {"", "*.", "*:"};
    bool matches = false;
    bp_buffer longer = {0};
    for (size_t index = 0; index < BP_COUNT_OF(prefixes) && !matches; index++) {
        bp_buffer_clear(&longer);
        bp_buffer_printf(&longer, "%s%s", prefixes[index], glob);
        matches = profile_function_matches(self, function, bp_buffer_text(&longer));
    }
    bp_buffer_fini(&longer);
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
