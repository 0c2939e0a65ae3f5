/* Cobertura's XML, with a package for each folder and a class for each file. */
#include <inttypes.h>

#include "server/coverage/writers.h"

static void print_rate(FILE *stream, const char *name, uint64_t covered, uint64_t all)
{
    fprintf(stream, " %s-rate=\"%.6g\"", name, all == 0 ? 1 : (double)covered / (double)all);
}

static void print_rates(FILE *stream, coverage_totals totals)
{
    print_rate(stream, "line", totals.covered_lines, totals.lines);
    print_rate(stream, "branch", totals.covered_branches, totals.branches);
    fputs(" complexity=\"0\">\n", stream);
}

static void print_attribute(FILE *stream, const char *name, const char *text)
{
    fprintf(stream, " %s=\"", name);
    coverage_print_markup(stream, text);
    fputc('"', stream);
}

static void write_class(FILE *stream, const coverage_file *file, const char *path)
{
    fputs("<class", stream);
    print_attribute(stream, "name", strrchr(path, '/') ? strrchr(path, '/') + 1 : path);
    print_attribute(stream, "filename", path);
    print_rates(stream, coverage_file_totals(file));
    fputs("<methods/>\n<lines>\n", stream);
    for (size_t index = 0, next = 0; index < file->lines.count; index++) {
        const profile_line_count *line = &file->lines.items[index];
        coverage_totals own = coverage_line_branches(file, line->line, &next);
        fprintf(stream, "<line number=\"%u\" hits=\"%" PRIu64 "\" branch=\"%s\"", line->line,
                line->count, own.branches > 0 ? "true" : "false");
        if (own.branches > 0)
            fprintf(stream, " condition-coverage=\"%" PRIu64 "%% (%" PRIu64 "/%" PRIu64 ")\"",
                    100 * own.covered_branches / own.branches, own.covered_branches, own.branches);
        fputs("/>\n", stream);
    }
    fputs("</lines>\n</class>\n", stream);
}

static size_t folder_size(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash - path) : 0;
}

static int by_folder(const void *left, const void *right)
{
    const char *first = ((const coverage_file *)left)->path,
               *second = ((const coverage_file *)right)->path;
    size_t first_size = folder_size(first), second_size = folder_size(second);
    int order = memcmp(first, second, first_size < second_size ? first_size : second_size);
    return order != 0 ? order : BP_COMPARE(first_size, second_size);
}

static int by_folder_then_name(const void *left, const void *right)
{
    int order = by_folder(left, right);
    return order != 0
               ? order
               : strcmp(((const coverage_file *)left)->path, ((const coverage_file *)right)->path);
}

static void write_package(FILE *stream, const coverage *part)
{
    char *name = bp_copy_string(NULL, coverage_short_path(part, part->files.items));
    name[folder_size(name)] = '\0';
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
    fputs("<package", stream);
    print_attribute(stream, "name", name[0] ? name + (name[0] == '.') : ".");
    print_rates(stream, coverage_all_totals(part));
    fputs("<classes>\n", stream);
    for (size_t index = 0; index < part->files.count; index++)
        write_class(stream, &part->files.items[index],
                    coverage_short_path(part, &part->files.items[index]));
    fputs("</classes>\n</package>\n", stream);
    bp_free(NULL, name);
}

void coverage_write_cobertura(const coverage *result, FILE *stream)
{
    coverage_totals totals = coverage_all_totals(result);
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", stream);
    if (result->covered)
        fputs("<!-- Hits say whether a line ran, and not how often. -->\n", stream);
    if (result->until_ns > 0)
        fprintf(stream, "<!-- Hits cover the time from %s to %s. -->\n",
                units_duration(result->from_ns).text, units_duration(result->until_ns).text);
    fprintf(stream,
            "<coverage version=\"" BLOCKPIPE_VERSION "\" timestamp=\"%" PRIu64
            "\" lines-valid=\"%" PRIu64 "\" lines-covered=\"%" PRIu64 "\" branches-valid=\"%" PRIu64
            "\" branches-covered=\"%" PRIu64 "\"",
            result->start_unix_ns / NS_PER_MS, totals.lines, totals.covered_lines, totals.branches,
            totals.covered_branches);
    print_rates(stream, totals);
    fputs("<sources><source>", stream);
    const char *folder = result->scope ? result->scope->working_folder : NULL;
    coverage_print_markup(stream, folder && folder[0] ? folder : "/");
    fputs("</source></sources>\n<packages>\n", stream);
    size_t count = result->files.count;
    coverage_file *files =
        count > 0 ? bp_copy(NULL, result->files.items, count * sizeof *files) : NULL;
    bp_sort(files, count, sizeof *files, by_folder_then_name);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && by_folder(&files[start], &files[end]) == 0)
            end++;
        write_package(stream, &(coverage){.scope = result->scope,
                                          .files = {.items = &files[start], .count = end - start}});
    }
    bp_free(NULL, files);
    fputs("</packages>\n</coverage>\n", stream);
}
