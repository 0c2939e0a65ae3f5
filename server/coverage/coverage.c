#include "server/coverage/coverage.h"

#include <stdlib.h>

#include "base/glob.h"
#include "server/profile/pieces.h"
#include "server/support/units.h"

static int by_path(const void *left, const void *right)
{
    return strcmp(((const coverage_file *)left)->path, ((const coverage_file *)right)->path);
}

static int by_number(const void *left, const void *right)
{
    return BP_COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static int by_line(const void *left, const void *right)
{
    return BP_COMPARE(((const profile_line_count *)left)->line,
                      ((const profile_line_count *)right)->line);
}

static int by_definition(const void *left, const void *right)
{
    const coverage_function *first = left, *second = right;
    if (first->line != second->line)
        return BP_COMPARE(first->line, second->line);
    int order = strcmp(first->name, second->name);
    return order != 0 ? order : BP_COMPARE(first->identity, second->identity);
}

/* Adds up the profiles. A line that was under way ran; of one that ran earlier nothing is known. */
static void settle_lines(const coverage *self, coverage_file *file)
{
    profile_line_counts *lines = &file->lines;
    bp_array_sort(lines, by_line);
    size_t kept = 0;
    for (size_t index = 0; index < lines->count;) {
        profile_line_count sum = lines->items[index++];
        for (; index < lines->count && lines->items[index].line == sum.line; index++) {
            sum.count = units_sum(sum.count, lines->items[index].count);
            sum.under_way |= lines->items[index].under_way;
            sum.earlier |= lines->items[index].earlier;
        }
        if (self->covered || (self->scope && sum.count == 0))
            sum.count = sum.count > 0 || (self->scope && sum.under_way);
        if (profile_line_is_measured(&sum))
            lines->items[kept++] = sum;
    }
    lines->count = kept;
}

static void settle_branches(const coverage *self, coverage_file *file)
{
    branches_settle(&file->branches);
    size_t kept = 0;
    for (size_t index = 0; index < file->branches.count; index++) {
        coverage_branch branch = file->branches.items[index];
        size_t line = coverage_find_line(file, branch.from);
        branch.count = self->covered ? branch.count > 0 : branch.count;
        if (line < file->lines.count && file->lines.items[line].line == branch.from)
            file->branches.items[kept++] = branch;
    }
    file->branches.count = kept;
}

static void settle_functions(const coverage *self, coverage_file *file)
{
    bp_array_sort(&file->functions, by_definition);
    coverage_function *items = file->functions.items;
    size_t kept = 0;
    for (size_t index = 0; index < file->functions.count; index++) {
        if (kept > 0 && by_definition(&items[kept - 1], &items[index]) == 0) {
            items[kept - 1].calls = units_sum(items[kept - 1].calls, items[index].calls);
            bp_free(NULL, items[index].name);
        } else {
            items[kept++] = items[index];
        }
        if (self->covered)
            items[kept - 1].calls = items[kept - 1].calls > 0;
    }
    file->functions.count = kept;
}

void coverage_settle(coverage *self)
{
    bp_array_sort(&self->files, by_path);
    for (size_t index = 0; index < self->files.count; index++) {
        coverage_file *file = &self->files.items[index];
        settle_lines(self, file);
        settle_branches(self, file);
        settle_functions(self, file);
        bp_array_sort(&file->one_way_lines, by_number);
    }
}

void coverage_fini(coverage *self)
{
    for (size_t index = 0; index < LANGUAGE_COUNT; index++)
        bp_free(NULL, self->interpreters[index]);
    for (size_t index = 0; index < self->files.count; index++) {
        coverage_file *file = &self->files.items[index];
        for (size_t function = 0; function < file->functions.count; function++)
            bp_free(NULL, file->functions.items[function].name);
        bp_free(NULL, file->path);
        bp_array_fini(&file->lines);
        bp_array_fini(&file->branches);
        bp_array_fini(&file->functions);
        bp_array_fini(&file->one_way_lines);
        bp_array_fini(&file->unlabelled_lines);
        bp_array_fini(&file->labelled_lines);
    }
    bp_array_fini(&self->files);
    bp_intern_fini(&self->paths);
    bp_intern_fini(&self->codeless_paths);
    bp_intern_fini(&self->labels);
    bp_intern_fini(&self->filter_lists);
}

static bool passes_filters(const char *list, const char *path)
{
    char *copy = bp_copy_string(NULL, list), *rest = NULL;
    bool selects = false, matches = false, excluded = false;
    for (char *glob = strtok_r(copy, "\n", &rest); glob; glob = strtok_r(NULL, "\n", &rest)) {
        bool excludes = glob[0] == '!';
        *(excludes ? &excluded : &matches) |= bp_glob_selects_path(glob + excludes, path);
        selects |= !excludes;
    }
    bp_free(NULL, copy);
    return !excluded && (matches || !selects);
}

bool coverage_was_watched(const coverage *self, const char *path)
{
    /* Filters name the paths of the machine that recorded. */
    bool watched = self->sources.root || self->sources.map_count > 0;
    for (uint32_t index = 0; !watched && index < self->filter_lists.count; index++)
        watched = passes_filters(bp_intern_key(&self->filter_lists, index, NULL), path);
    return watched;
}

size_t coverage_find_line(const coverage_file *file, uint32_t line)
{
    size_t low = 0;
    for (size_t high = file->lines.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (file->lines.items[middle].line < line)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool coverage_is_missing(const coverage_file *file, const coverage_branch *branch)
{
    const profile_indexes *excused = &file->one_way_lines;
    return branch->count == 0 &&
           (excused->count == 0 ||
            !bsearch(&branch->from, excused->items, excused->count, sizeof(uint32_t), by_number));
}

coverage_totals coverage_file_totals(const coverage_file *file)
{
    coverage_totals totals = {.lines = file->lines.count, .branches = file->branches.count};
    for (size_t index = 0; index < file->lines.count; index++)
        totals.covered_lines += file->lines.items[index].count > 0;
    for (size_t index = 0; index < file->branches.count; index++)
        totals.covered_branches += !coverage_is_missing(file, &file->branches.items[index]);
    return totals;
}

coverage_totals coverage_all_totals(const coverage *self)
{
    coverage_totals sum = {0};
    for (size_t index = 0; index < self->files.count; index++) {
        coverage_totals part = coverage_file_totals(&self->files.items[index]);
        sum.lines += part.lines;
        sum.covered_lines += part.covered_lines;
        sum.branches += part.branches;
        sum.covered_branches += part.covered_branches;
    }
    return sum;
}

double coverage_percent(coverage_totals totals)
{
    uint64_t all = totals.lines + totals.branches;
    return all == 0
               ? 100
               : 100.0 * (double)(totals.covered_lines + totals.covered_branches) / (double)all;
}
