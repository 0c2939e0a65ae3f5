#include "server/compare/validation_output.h"

#include <inttypes.h>

#include "server/compare/function_name.h"
#include "server/profile/wording.h"
#include "server/support/display.h"
#include "server/support/units.h"

static const char *const KIND_KEYS[] = {"cold", "lacking", "changed"};

static void print_finding(FILE *stream, const finding *found, finding_kind kind)
{
    fprintf(stream, "%15s %11s ", units_count(found->run_count).text,
            kind == FINDING_LACKING ? "-" : units_count(found->base_count).text);
    if (found->offset == PROFILE_NONE)
        fprintf(stream, "%7s  ", "-");
    else
        fprintf(stream, "%7u  ", found->offset);
    function_name_print(stream, found->module, found->function, found->line);
    fputc('\n', stream);
}

static void print_group(FILE *stream, const validation *checked, finding_kind kind,
                        size_t most_rows)
{
    static const char *const titles[] = {"Blocks that ran, but never did in the base",
                                         "Functions that the base lacks",
                                         "Functions whose code has changed"};
    const finding_group *group = &checked->groups[kind];
    fprintf(stream, "%s%s: %s, with %s of %s executions (%s)\n", kind == FINDING_COLD ? "" : "\n",
            titles[kind], units_count(group->findings.count).text,
            units_count(group->executions).text, units_count(checked->executions).text,
            units_percent(group->executions, checked->executions).text);
    if (group->findings.count > 0)
        fprintf(stream, "%15s %11s %7s  %s\n", "run", "base", "offset", "function");
    for (size_t index = 0; index < group->findings.count && index < most_rows; index++)
        print_finding(stream, &group->findings.items[index], kind);
    if (group->findings.count > most_rows)
        fprintf(stream, "  and %zu more (--top N or --csv shows them)\n",
                group->findings.count - most_rows);
}

void validation_write_text(FILE *stream, const validation *checked, size_t most_rows)
{
    if (!validation_has_findings(checked)) {
        fprintf(stream, "The base covers the run: all %s executions were of code that ran in it.\n",
                units_count(checked->executions).text);
        return;
    }
    for (finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
        if (kind == FINDING_COLD || checked->groups[kind].findings.count > 0)
            print_group(stream, checked, kind, most_rows);
}

static void write_finding(json_writer *json, const finding *found, finding_kind kind)
{
    json_begin_row(json);
    json_begin_object(json, "function");
    profile_put_identity(json, found->module, found->function);
    json_end_object(json);
    json_put_measured(json, "offset", found->offset != PROFILE_NONE, found->offset);
    json_put_text(json, "file", found->file);
    json_put_measured(json, "line", found->line > 0, found->line);
    json_put_measured(json, "base_count", kind != FINDING_LACKING, found->base_count);
    json_put_count(json, "run_count", found->run_count);
    json_end_object(json);
}

void validation_write_json(FILE *stream, const validation *checked)
{
    json_writer json = json_begin_document(stream);
    json_put_count(&json, "executions", checked->executions);
    for (finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++) {
        const finding_group *group = &checked->groups[kind];
        json_begin_object(&json, KIND_KEYS[kind]);
        json_put_count(&json, "executions", group->executions);
        json_put_double(&json, "percent",
                        100 * (double)group->executions / (double)checked->executions);
        json_begin_array(&json, "findings");
        for (size_t index = 0; index < group->findings.count; index++)
            write_finding(&json, &group->findings.items[index], kind);
        json_end_array(&json);
        json_end_object(&json);
    }
    json_end_document(&json);
}

/* A spreadsheet takes a cell for a formula if it starts with one of = + - @, even in quotes or
 * after spaces, but not after an apostrophe. Where the locale splits cells at semicolons, one may
 * start after a semicolon too. Tabs and line ends have become escapes by then. */
static void write_text_cell(FILE *stream, const char *text)
{
    bp_buffer safe = {0};
    display_put(&safe, text);
    const char *start = bp_buffer_text(&safe);
    const char *quote = strpbrk(start, ",;\"") ? "\"" : "";
    fputs(quote, stream);
    for (const char *next = start; *next; next++) {
        if ((next == start || next[-1] == ';') && strspn(next + strspn(next, " \""), "=+-@") > 0)
            fputc('\'', stream);
        if (*next == '"')
            fputc('"', stream);
        fputc(*next, stream);
    }
    fprintf(stream, "%s,", quote);
    bp_buffer_fini(&safe);
}

static void write_number_cell(FILE *stream, bool known, uint64_t value)
{
    if (known)
        fprintf(stream, "%" PRIu64, value);
    fputc(',', stream);
}

void validation_write_csv(FILE *stream, const validation *checked)
{
    fputs("kind,function,offset,file,line,base_count,run_count\n", stream);
    for (finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++) {
        for (size_t index = 0; index < checked->groups[kind].findings.count; index++) {
            const finding *found = &checked->groups[kind].findings.items[index];
            write_text_cell(stream, KIND_KEYS[kind]);
            write_text_cell(stream, found->function->name);
            write_number_cell(stream, found->offset != PROFILE_NONE, found->offset);
            write_text_cell(stream, found->file);
            write_number_cell(stream, found->line > 0, found->line);
            write_number_cell(stream, kind != FINDING_LACKING, found->base_count);
            fprintf(stream, "%" PRIu64 "\n", found->run_count);
        }
    }
}
