#include "server/report/line_totals.h"

static uint64_t key_of(uint32_t file, uint32_t line)
{
    return (uint64_t)file << 32 | line;
}

static report_line *line_at(line_table *table, uint32_t file, uint32_t line)
{
    report_lines *lines = &table->files[file];
    uint64_t *place = bp_map_insert(&table->places, key_of(file, line));
    if (*place == 0) {
        bp_array_push(lines)->line = line;
        *place = lines->count;
    }
    return &lines->items[*place - 1];
}

static void add_counts(line_table *table)
{
    profile_line_counts counts = {0};
    for (size_t function = 0; function < table->source->functions.count; function++) {
        uint32_t file = table->function_files[function];
        if (file == PROFILE_NONE)
            continue;
        profile_function_line_counts(&table->source->functions.items[function], &counts);
        for (size_t index = 0; index < counts.count; index++) {
            report_line *line = line_at(table, file, counts.items[index].line);
            if (counts.items[index].count > line->count)
                line->count = counts.items[index].count;
            line->under_way |= counts.items[index].under_way;
            line->earlier |= counts.items[index].earlier;
            line->counted = line->count > 0 || !(line->under_way || line->earlier);
        }
    }
    bp_array_fini(&counts);
}

void line_table_add_stack(line_table *table, const profile_stack *stack)
{
    const profile *source = table->source;
    uint64_t number = ++table->stack_count;
    bool innermost = true;
    for (uint32_t depth = 0; depth < stack->depth; depth++) {
        const profile_location *location = &source->locations.items[stack->locations[depth]];
        const profile_function *function = &source->functions.items[location->function];
        if (function->kind == PROFILE_FUNCTION_NATIVE)
            continue;
        uint32_t file = table->function_files[location->function];
        /* The line that a PDB gives a method is its first statement's, and not a heading. */
        bool has_heading = function->token == 0 || function->code_hash != 0;
        uint32_t line = location->line ? location->line : has_heading ? function->line : 0;
        if (file != PROFILE_NONE && line != 0) {
            report_line *totals = line_at(table, file, line);
            if (innermost)
                profile_sum_add(&totals->self, stack);
            if (totals->latest_stack != number)
                profile_sum_add(&totals->total, stack);
            totals->latest_stack = number;
        }
        innermost = false;
    }
}

static int by_line(const void *left, const void *right)
{
    return BP_COMPARE(((const report_line *)left)->line, ((const report_line *)right)->line);
}

void line_table_finish(line_table *table, size_t file_count)
{
    add_counts(table);
    for (size_t file = 0; file < file_count; file++)
        bp_array_sort(&table->files[file], by_line);
    bp_map_fini(&table->places);
}

void report_line_totals_by_file(const profile *source, const uint32_t *function_files,
                                report_lines *files, size_t file_count)
{
    line_table table = {.source = source, .function_files = function_files, .files = files};
    for (size_t index = 0; index < source->stacks.count; index++)
        line_table_add_stack(&table, &source->stacks.items[index]);
    line_table_finish(&table, file_count);
}
