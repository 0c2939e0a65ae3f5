/* Each file's totals and what is missing, as a table and as JSON. */
#include <inttypes.h>

#include "base/buffer.h"
#include "server/coverage/writers.h"
#include "server/support/json.h"
#include "server/support/table.h"

static void put_separator(bp_buffer *text)
{
    bp_buffer_put_text(text, text->size > 0 ? ", " : "");
}

static bool has_run(const coverage_file *file, int64_t line)
{
    size_t index = line > 0 ? coverage_find_line(file, (uint32_t)line) : file->lines.count;
    return index == file->lines.count || file->lines.items[index].line != line ||
           file->lines.items[index].count > 0;
}

/* A branch to a line that is itself missing goes without saying. */
static void put_missing_branches(bp_buffer *text, const coverage_file *file, uint32_t line,
                                 size_t *next)
{
    size_t count = coverage_line_branches(file, line, next).branches;
    for (size_t index = *next; index < *next + count; index++) {
        const coverage_branch *branch = &file->branches.items[index];
        if (!coverage_is_missing(file, branch) || !has_run(file, branch->to))
            continue;
        put_separator(text);
        if (branch->to < 0)
            bp_buffer_printf(text, "%u->exit", line);
        else
            bp_buffer_printf(text, "%u->%" PRId64, line, branch->to);
    }
}

static void put_missing(bp_buffer *text, const coverage_file *file)
{
    const profile_line_count *lines = file->lines.items;
    for (size_t index = 0, next_branch = 0; index < file->lines.count; index++) {
        if (lines[index].count > 0) {
            put_missing_branches(text, file, lines[index].line, &next_branch);
            continue;
        }
        size_t first = index;
        while (index + 1 < file->lines.count && lines[index + 1].count == 0)
            index++;
        put_separator(text);
        bp_buffer_printf(text, "%u", lines[first].line);
        if (index > first)
            bp_buffer_printf(text, "-%u", lines[index].line);
    }
    if (!file->loaded)
        bp_buffer_put_text(text, " (never loaded)");
    if (file->approximate)
        bp_buffer_put_text(text, text->size > 0 ? " (approximate)" : "(approximate)");
}

static void put_row(text_table *table, coverage_totals totals, const char *name,
                    const char *missing)
{
    table_put(table, units_count(totals.lines).text);
    table_put(table, units_count(totals.lines - totals.covered_lines).text);
    table_put(table, units_count(totals.branches).text);
    table_put(table, units_count(totals.branches - totals.covered_branches).text);
    table_put(table, coverage_percent_text(totals).text);
    table_put(table, name);
    table_put(table, missing);
}

void coverage_write_table(const coverage *result, FILE *stream)
{
    text_table table = {{"lines", "missed", "branches", "missed", "cover", "file", "missing"},
                        .column_count = 7,
                        .is_unclipped = true};
    bp_buffer missing = {0};
    for (size_t index = 0; index < result->files.count; index++) {
        const coverage_file *file = &result->files.items[index];
        if (file->lines.count == 0)
            continue;
        bp_buffer_clear(&missing);
        put_missing(&missing, file);
        put_row(&table, coverage_file_totals(file), coverage_short_path(result, file),
                bp_buffer_text(&missing));
    }
    put_row(&table, coverage_all_totals(result), "TOTAL", "");
    table_print(&table, stream);
    bp_buffer_fini(&missing);
}

static void put_totals(json_writer *json, coverage_totals totals)
{
    json_put_count(json, "lines", totals.lines);
    json_put_count(json, "covered_lines", totals.covered_lines);
    json_put_count(json, "branches", totals.branches);
    json_put_count(json, "covered_branches", totals.covered_branches);
    json_put_double(json, "percent", coverage_percent(totals));
}

static void put_pair(json_writer *json, const coverage_branch *branch, bool with_count)
{
    json_begin_array(json, NULL);
    json_put_count(json, NULL, branch->from);
    json_put_double(json, NULL, (double)branch->to);
    if (with_count)
        json_put_count(json, NULL, branch->count);
    json_end_array(json);
}

static void put_file(json_writer *json, const coverage_file *file, bool with_counts)
{
    json_begin_object(json, NULL);
    json_put_text(json, "path", file->path);
    put_totals(json, coverage_file_totals(file));
    json_put_bool(json, "loaded", file->loaded);
    json_put_bool(json, "approximate", file->approximate);
    json_begin_array(json, "missing_lines");
    for (size_t index = 0; index < file->lines.count; index++)
        if (file->lines.items[index].count == 0)
            json_put_count(json, NULL, file->lines.items[index].line);
    json_end_array(json);
    json_begin_array(json, "missing_branches");
    for (size_t index = 0; index < file->branches.count; index++)
        if (coverage_is_missing(file, &file->branches.items[index]))
            put_pair(json, &file->branches.items[index], false);
    json_end_array(json);
    if (with_counts) {
        json_begin_array(json, "branch_counts");
        for (size_t index = 0; index < file->branches.count; index++)
            put_pair(json, &file->branches.items[index], true);
        json_end_array(json);
    } else {
        json_put_null(json, "branch_counts");
    }
    json_end_object(json);
}

void coverage_write_json(const coverage *result, FILE *stream)
{
    json_writer json = {.stream = stream};
    json_begin_object(&json, NULL);
    put_totals(&json, coverage_all_totals(result));
    json_put_text(&json, "counts", result->covered ? "covered" : "blocks");
    json_begin_array(&json, "files");
    for (size_t index = 0; index < result->files.count; index++) {
        json_break_line(&json);
        put_file(&json, &result->files.items[index], !result->covered);
    }
    json_end_array(&json);
    json_end_object(&json);
    fputc('\n', stream);
}
