/* One HTML file with a table of the files and each file's text. It has no script: the address's
 * fragment chooses what is shown. */
#include <inttypes.h>

#include "server/coverage/writers.h"

extern const char coverage_css[];

static void print_cells(FILE *stream, coverage_totals totals)
{
    fprintf(stream,
            "<td>%s<td>%s<td>%s<td>%s<td>%s<td><span class=bar><span "
            "style=\"width:%.0f%%\"></span></span>\n",
            units_count(totals.lines).text, units_count(totals.lines - totals.covered_lines).text,
            units_count(totals.branches).text,
            units_count(totals.branches - totals.covered_branches).text,
            coverage_percent_text(totals).text, coverage_percent(totals));
}

static void print_sentence(FILE *stream, coverage_totals totals)
{
    fprintf(stream, "<p><b>%s</b> covered: %s of %s lines, and %s of %s branches.",
            coverage_percent_text(totals).text, units_count(totals.covered_lines).text,
            units_count(totals.lines).text, units_count(totals.covered_branches).text,
            units_count(totals.branches).text);
}

static const char *remark_on(const coverage_file *file)
{
    return !file->loaded       ? " <small>never loaded</small>"
           : file->approximate ? " <small>approximate</small>"
                               : "";
}

static void print_index(FILE *stream, const coverage *result)
{
    fputs("<main id=files><h1>Coverage</h1>\n", stream);
    print_sentence(stream, coverage_all_totals(result));
    fputs(result->covered ? " The run recorded whether code ran, and not how often.\n" : "\n",
          stream);
    fputs("<table><thead><tr><th>File<th>Lines<th>Missed<th>Branches<th>Missed<th>Cover<th>\n<"
          "tbody>\n",
          stream);
    for (size_t index = 0; index < result->files.count; index++) {
        const coverage_file *file = &result->files.items[index];
        if (file->lines.count == 0)
            continue;
        fprintf(stream, "<tr><td><a href=#f%zu>", index);
        coverage_print_markup(stream, coverage_short_path(result, file));
        fprintf(stream, "</a>%s", remark_on(file));
        print_cells(stream, coverage_file_totals(file));
    }
    fputs("<tfoot><tr><td>Total", stream);
    print_cells(stream, coverage_all_totals(result));
    fputs("</table></main>\n", stream);
}

static void print_untaken(FILE *stream, const coverage_file *file, size_t first, size_t count)
{
    const char *lead = "<em>never went to ";
    for (const coverage_branch *branch = &file->branches.items[first]; count-- > 0; branch++) {
        if (!coverage_is_missing(file, branch))
            continue;
        if (branch->to < 0)
            fprintf(stream, "%sthe exit", lead);
        else
            fprintf(stream, "%sline %" PRId64, lead, branch->to);
        lead = " or ";
    }
    fputs("</em>", stream);
}

static void print_text(FILE *stream, const coverage *result, const coverage_file *file,
                       size_t number, const source_file *text)
{
    for (size_t line = 1, next_line = 0, next_branch = 0; line <= text->lines.count; line++) {
        bool is_listed = next_line < file->lines.count && file->lines.items[next_line].line == line;
        uint64_t count = is_listed ? file->lines.items[next_line++].count : 0;
        coverage_totals own = coverage_line_branches(file, (uint32_t)line, &next_branch);
        bool is_partial = count > 0 && own.covered_branches < own.branches;
        fprintf(stream, "<li id=f%zu-%zu%s>", number, line,
                !is_listed   ? ""
                : count == 0 ? " class=missed"
                : is_partial ? " class=partial"
                             : " class=ran");
        if (is_listed)
            fprintf(stream, "<i>%s</i>",
                    count == 0        ? "missed"
                    : result->covered ? "ran"
                                      : units_count(count).text);
        coverage_print_markup(stream, text->lines.items[line - 1]);
        if (is_partial)
            print_untaken(stream, file, next_branch, own.branches);
        fputs("</li>", stream);
    }
}

static void print_file(FILE *stream, const coverage *result, size_t number)
{
    const coverage_file *file = &result->files.items[number];
    fprintf(stream, "<section id=f%zu><header><a href=#files>All files</a><h2>", number);
    coverage_print_markup(stream, coverage_short_path(result, file));
    fprintf(stream, "%s</h2>", remark_on(file));
    print_sentence(stream, coverage_file_totals(file));
    for (size_t index = 0; index < file->lines.count; index++) {
        if (file->lines.items[index].count == 0) {
            fprintf(stream, " <a href=#f%zu-%u>First missed line</a>", number,
                    file->lines.items[index].line);
            break;
        }
    }
    fputs("</header><ol>", stream);
    source_file text;
    bp_error error;
    if (source_load(&(source_paths){0}, file->path, 0, &text, &error) == 0) {
        print_text(stream, result, file, number, &text);
        source_file_fini(&text);
    }
    fputs("</ol></section>\n", stream);
}

void coverage_write_html(const coverage *result, FILE *stream)
{
    fprintf(stream,
            "<!doctype html>\n<html lang=en><meta charset=utf-8>\n"
            "<meta name=viewport content=\"width=device-width\">\n<title>Coverage: "
            "%s</title>\n<style>\n%s</style>\n",
            coverage_percent_text(coverage_all_totals(result)).text, coverage_css);
    print_index(stream, result);
    for (size_t index = 0; index < result->files.count; index++)
        if (result->files.items[index].lines.count > 0)
            print_file(stream, result, index);
}
