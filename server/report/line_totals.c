#include "server/report/line_totals.h"

#include "server/coverage/file_lines.h"

static uint32_t line_index(line_table *table, uint32_t file, uint32_t line)
{
    report_lines *lines = &table->files[file];
    uint64_t *place = bp_map_insert(&table->places, (uint64_t)file << 32 | line);
    if (*place == 0) {
        bp_array_push(lines)->line = line;
        *place = lines->count;
    }
    return (uint32_t)*place - 1;
}

static report_line *line_at(line_table *table, uint32_t file, uint32_t line)
{
    uint32_t index = line_index(table, file, line);
    return &table->files[file].items[index];
}

typedef BP_ARRAY(placed_function) placed_functions;

static void add_file_counts(line_table *table, uint32_t file, const placed_functions *functions)
{
    profile_line_counts counts = {0};
    file_lines_count(&counts, table->source, functions->items, functions->count);
    for (size_t index = 0; index < counts.count; index++) {
        const profile_line_count *found = &counts.items[index];
        report_line *line = line_at(table, file, found->line);
        line->count = found->count;
        line->under_way = found->under_way;
        line->earlier = found->earlier;
        line->counted = profile_line_is_measured(found);
    }
    bp_array_fini(&counts);
}

static void add_counts(line_table *table, size_t file_count)
{
    placed_functions *files = bp_allocate(NULL, file_count * sizeof *files);
    for (size_t index = 0; index < table->source->functions.count; index++)
        if (table->function_files[index] != PROFILE_NONE)
            bp_array_push(&files[table->function_files[index]])->function =
                &table->source->functions.items[index];
    for (uint32_t file = 0; file < file_count; file++) {
        if (files[file].count > 0)
            add_file_counts(table, file, &files[file]);
        bp_array_fini(&files[file]);
    }
    bp_free(NULL, files);
}

static line_place find_place(line_table *table, const profile_location *location)
{
    const profile_function *function = &table->source->functions.items[location->function];
    line_place place = {table->function_files[location->function], PROFILE_NONE, true,
                        function->kind == PROFILE_FUNCTION_NATIVE};
    /* The line that a PDB gives a method is its first statement's, and not a heading. */
    bool has_heading = function->token == 0 || function->code_hash != 0;
    uint32_t line = location->line ? location->line : has_heading ? function->line : 0;
    if (place.file != PROFILE_NONE && line > 0 && !place.is_native)
        place.index = line_index(table, place.file, line);
    return place;
}

void line_table_add_stack(line_table *table, const profile_stack *stack)
{
    if (!table->location_places)
        table->location_places =
            bp_allocate(NULL, table->source->locations.count * sizeof(line_place));
    uint64_t number = ++table->stack_count;
    bool is_innermost = true;
    for (uint32_t level = 0; level < stack->depth; level++) {
        uint32_t location = stack->locations[level];
        line_place *place = &table->location_places[location];
        if (!place->is_known)
            *place = find_place(table, &table->source->locations.items[location]);
        if (place->index != PROFILE_NONE) {
            report_line *totals = &table->files[place->file].items[place->index];
            if (is_innermost)
                profile_sum_add(&totals->self, stack);
            if (totals->latest_stack != number)
                profile_sum_add(&totals->total, stack);
            totals->latest_stack = number;
        }
        is_innermost &= place->is_native;
    }
}

void line_table_add_sums(line_table *table, uint32_t file, const report_lines *earlier)
{
    for (size_t index = 0; index < earlier->count; index++) {
        const report_line *more = &earlier->items[index];
        if (more->total.value == 0)
            continue;
        report_line *line = line_at(table, file, more->line);
        profile_sum_merge(&line->self, &more->self);
        profile_sum_merge(&line->total, &more->total);
    }
}

static int by_line(const void *left, const void *right)
{
    return BP_COMPARE(((const report_line *)left)->line, ((const report_line *)right)->line);
}

void line_table_finish(line_table *table, size_t file_count)
{
    add_counts(table, file_count);
    for (size_t file = 0; file < file_count; file++)
        bp_array_sort(&table->files[file], by_line);
    bp_map_fini(&table->places);
    bp_free(NULL, table->location_places);
}

void report_line_totals_by_file(const profile *source, const uint32_t *function_files,
                                report_lines *files, size_t file_count)
{
    line_table table = {.source = source, .function_files = function_files, .files = files};
    for (size_t index = 0; index < source->stacks.count; index++)
        if (!profile_folds(source, &source->stacks.items[index]))
            line_table_add_stack(&table, &source->stacks.items[index]);
    line_table_finish(&table, file_count);
}
