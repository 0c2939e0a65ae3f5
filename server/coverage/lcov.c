/* An lcov tracefile, in the forms that both lcov 1 and 2 read, or with the functions' last lines
 * for lcov 2 alone. */
#include <inttypes.h>

#include "base/map.h"
#include "base/text.h"
#include "server/coverage/writers.h"
#include "server/support/display.h"

/* The lines that a function's record names. `first` is 0 if it gets no record. */
typedef struct {
    uint32_t first, last;
} line_range;

/* Names are keys within a file, and lcov 1 cuts them at a comma. */
static uint32_t add_unique_name(bp_intern *names, const coverage_function *function)
{
    bp_buffer name = {0};
    display_put(&name, function->name[0] ? function->name : "[unnamed]");
    for (size_t index = 0; index < name.size; index++)
        if (name.bytes[index] == ',')
            name.bytes[index] = ' ';
    if (bp_intern_find(names, name.bytes, name.size) != BP_INTERN_NONE)
        bp_buffer_printf(&name, ":%u", function->line);
    while (bp_intern_find(names, name.bytes, name.size) != BP_INTERN_NONE)
        bp_buffer_printf(&name, "#%u", names->count);
    uint32_t number = bp_intern_add(names, name.bytes, name.size, NULL);
    bp_buffer_fini(&name);
    return number;
}

/* genhtml 2 refuses a function that starts on a line without a count, so one whose definition has
 * no code starts at the next line that has. Given its last line, it also refuses an uncalled
 * function with a line that ran, as its definition did: that gets its first lines that did not. */
static line_range range_of(const coverage_file *file, const coverage_function *function,
                           bool with_last_lines)
{
    const profile_line_counts *lines = &file->lines;
    size_t start = coverage_find_line(file, function->line);
    if (start == lines->count)
        return (line_range){0};
    uint32_t first = lines->items[start].line, last = function->last_line;
    if (function->calls > 0 || !with_last_lines)
        return (line_range){first, last > first ? last : first};
    line_range range = {0};
    for (size_t index = start; index < lines->count && lines->items[index].line <= last; index++) {
        if (lines->items[index].count > 0 && range.first > 0)
            break;
        if (lines->items[index].count == 0) {
            range.last = lines->items[index].line;
            range.first = range.first > 0 ? range.first : range.last;
        }
    }
    return range;
}

static void write_functions(FILE *stream, const coverage_file *file, bool with_last_lines)
{
    bp_intern names = {0};
    bp_map last_lines = {0}; /* lcov 2 wants those that start together to end together */
    bp_buffer calls = {0};
    size_t entered = 0;
    for (size_t index = 0; index < file->functions.count; index++) {
        const coverage_function *function = &file->functions.items[index];
        line_range range = range_of(file, function, with_last_lines);
        if (range.first == 0)
            continue;
        const char *name = bp_intern_key(&names, add_unique_name(&names, function), NULL);
        uint64_t *last = bp_map_insert(&last_lines, range.first);
        *last = *last > 0 ? *last : range.last;
        if (with_last_lines)
            fprintf(stream, "FN:%u,%" PRIu64 ",%s\n", range.first, *last, name);
        else
            fprintf(stream, "FN:%u,%s\n", range.first, name);
        bp_buffer_printf(&calls, "FNDA:%" PRIu64 ",%s\n", function->calls, name);
        entered += function->calls > 0;
    }
    fprintf(stream, "%sFNF:%u\nFNH:%zu\n", bp_buffer_text(&calls), names.count, entered);
    bp_buffer_fini(&calls);
    bp_map_fini(&last_lines);
    bp_intern_fini(&names);
}

/* The branches of a line that did not run are "-". genhtml 2 insists that a line which ran took
 * some branch, so the error that ended its test every time is listed as one more. */
static void write_line_branches(FILE *stream, const coverage_file *file, size_t first, size_t count,
                                coverage_totals *totals)
{
    const coverage_branch *branches = &file->branches.items[first];
    uint64_t runs = file->lines.items[coverage_find_line(file, branches->from)].count, taken = 0;
    for (size_t index = 0; index < count; index++) {
        uint64_t times = branches[index].count > 0 ? branches[index].count
                                                   : !coverage_is_missing(file, &branches[index]);
        fprintf(stream, "BRDA:%u,0,%zu,", branches->from, index);
        if (runs == 0)
            fputs("-\n", stream);
        else
            fprintf(stream, "%" PRIu64 "\n", times);
        taken += runs > 0 && times > 0;
    }
    bool always_failed = runs > 0 && taken == 0;
    if (always_failed)
        fprintf(stream, "BRDA:%u,0,%zu,%" PRIu64 "\n", branches->from, count, runs);
    totals->branches += count + always_failed;
    totals->covered_branches += taken + always_failed;
}

static void write_branches(FILE *stream, const coverage_file *file)
{
    coverage_totals totals = {0};
    for (size_t first = 0, count = 0; first < file->branches.count; first += count) {
        count = branches_of_line(&file->branches, first);
        write_line_branches(stream, file, first, count, &totals);
    }
    if (totals.branches > 0)
        fprintf(stream, "BRF:%" PRIu64 "\nBRH:%" PRIu64 "\n", totals.branches,
                totals.covered_branches);
}

static void write_lines(FILE *stream, const profile_line_counts *lines)
{
    size_t run = 0;
    for (size_t index = 0; index < lines->count; index++) {
        run += lines->items[index].count > 0;
        fprintf(stream, "DA:%u,%" PRIu64 "\n", lines->items[index].line, lines->items[index].count);
    }
    fprintf(stream, "LF:%zu\nLH:%zu\n", lines->count, run);
}

static bool has_control_character(const char *text)
{
    for (bp_cursor cursor = bp_cursor_over(text, strlen(text)); cursor.left > 0;)
        if (display_is_control(bp_utf8_next(&cursor)))
            return true;
    return false;
}

/* The name of a test is the one free text that every reader accepts, if it is a single word. */
static void write_test_name(FILE *stream, const coverage *result)
{
    fprintf(stream, "TN:%s", result->covered ? "ran_or_not" : "");
    if (result->until_ns > 0)
        fprintf(stream, "%sfrom_%" PRIu64 "ms_to_%" PRIu64 "ms", result->covered ? "_" : "",
                result->from_ns / NS_PER_MS, result->until_ns / NS_PER_MS);
}

static void write_tracefile(const coverage *result, FILE *stream, bool with_last_lines)
{
    for (size_t index = 0; index < result->files.count; index++) {
        const coverage_file *file = &result->files.items[index];
        if (has_control_character(file->path)) {
            message_send(result->on_warning,
                         "left out %s, since lcov cannot escape the characters of its path",
                         file->path);
        } else if (file->lines.count > 0) {
            write_test_name(stream, result);
            fprintf(stream, "\nSF:%s\n", file->path);
            write_functions(stream, file, with_last_lines);
            write_branches(stream, file);
            write_lines(stream, &file->lines);
            fputs("end_of_record\n", stream);
        }
    }
}

void coverage_write_lcov(const coverage *result, FILE *stream)
{
    write_tracefile(result, stream, false);
}

void coverage_write_lcov2(const coverage *result, FILE *stream)
{
    write_tracefile(result, stream, true);
}
