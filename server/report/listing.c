#include "server/report/listing.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/buffer.h"
#include "base/map.h"
#include "server/coverage/branches.h"
#include "server/support/table.h"
#include "server/support/units.h"

#define TAB_COLUMNS 4
#define UNDER_WAY "in it"
#define EARLIER "prior"
#define HOT_SHARE_DIVISOR 20 /* a line with a twentieth of the whole stands out */

typedef struct {
    FILE *stream;
    const profile *source;
    const report_lines *lines;
    const source_file *text;
    bp_map calls;   /* by the line of the definition, for functions whose blocks were not counted */
    bp_map sampled; /* those of them that were seen running */
    int count_width; /* 0 leaves the column out */
    size_t next;     /* in `lines` */
    coverage_branches branches;
    size_t next_branch;
} listing;

static void put_code(bp_buffer *code, const char *text)
{
    for (size_t column = 0; *text; text++) {
        size_t spaces = *text == '\t' ? TAB_COLUMNS - column % TAB_COLUMNS : 0;
        bp_buffer_put(code, spaces ? "    " : text, spaces ? spaces : 1);
        column += spaces ? spaces : ((uint8_t)*text & 0xC0) != 0x80;
    }
}

static void put_columns(bp_buffer *row, const listing *page, const char *count, const char *self,
                        const char *total, const char *line)
{
    if (page->count_width > 0)
        bp_buffer_printf(row, "%*s", page->count_width + 2, count);
    if (page->source->whole.value > 0)
        bp_buffer_printf(row, "%8s%8s", self, total);
    bp_buffer_printf(row, "%7s", line);
}

static units_text share_of(const listing *page, uint64_t value)
{
    return value > 0 ? units_percent(value, page->source->whole.value) : (units_text){""};
}

static units_text count_text(const listing *page, const report_line *totals, bool counted,
                             uint64_t count)
{
    if (counted && count > 0)
        return page->source->covered ? (units_text){"ran"} : units_count(count);
    if (totals->under_way || totals->earlier)
        return totals->under_way ? (units_text){UNDER_WAY} : (units_text){EARLIER};
    return counted ? (units_text){NEVER_RAN} : (units_text){""};
}

/* Marks a line whose branch was taken, but not every way. */
static void put_untaken(bp_buffer *row, listing *page, uint32_t number)
{
    const coverage_branch *branches = page->branches.items;
    while (page->next_branch < page->branches.count && branches[page->next_branch].from < number)
        page->next_branch++;
    size_t first = page->next_branch, end = first;
    bool was_taken = false;
    for (; end < page->branches.count && branches[end].from == number; end++)
        was_taken |= branches[end].count > 0;
    const char *lead = "  <- never went to ";
    for (size_t index = first; was_taken && index < end; index++) {
        if (branches[index].count > 0)
            continue;
        if (branches[index].to < 0)
            bp_buffer_printf(row, "%sthe exit", lead);
        else
            bp_buffer_printf(row, "%sline %" PRId64, lead, branches[index].to);
        lead = " or ";
    }
}

static void print_line(listing *page, uint32_t number)
{
    while (page->next < page->lines->count && page->lines->items[page->next].line < number)
        page->next++;
    report_line totals = {0};
    if (page->next < page->lines->count && page->lines->items[page->next].line == number)
        totals = page->lines->items[page->next];
    const uint64_t *calls = totals.counted ? NULL : bp_map_find(&page->calls, number);
    uint64_t count = calls ? *calls : totals.count;
    bool counted = calls || totals.counted;
    if (calls && count == 0 && bp_map_find(&page->sampled, number)) { /* it was called earlier */
        totals.under_way = true;
        counted = false;
    }
    bp_buffer row = {0};
    put_columns(&row, page, count_text(page, &totals, counted, count).text,
                share_of(page, totals.self.value).text, share_of(page, totals.total.value).text,
                units_format("%" PRIu32, number).text);
    if (number <= page->text->lines.count && page->text->lines.items[number - 1][0]) {
        bp_buffer_put_text(&row, "  ");
        put_code(&row, page->text->lines.items[number - 1]);
    }
    put_untaken(&row, page, number);
    bool hot = totals.self.value > page->source->whole.value / HOT_SHARE_DIVISOR;
    text_print(page->stream,
               counted && count == 0 ? STYLE_RED
               : hot                 ? STYLE_YELLOW
                                     : STYLE_PLAIN,
               bp_buffer_text(&row));
    fputc('\n', page->stream);
    bp_buffer_fini(&row);
}

static void print_file_heading(const listing *page, const annotated_file *file, const char *remark)
{
    size_t counted = 0;
    size_t run = 0;
    bool has_prior = false;
    for (size_t index = 0; index < page->lines->count; index++) {
        counted += page->lines->items[index].counted;
        has_prior |= page->lines->items[index].earlier && !page->lines->items[index].counted;
        run += page->lines->items[index].count > 0;
    }
    bp_buffer text = {0};
    text_print(page->stream, STYLE_BOLD, page->text->path ? page->text->path : file->path);
    if (counted > 0)
        fprintf(page->stream, ": %zu of %zu lines ran (%s)", run, counted,
                units_percent(run, counted).text);
    if (counted > 0 && page->source->covered)
        fputs("; how often was not recorded", page->stream);
    if (counted == 0 && page->calls.count > 0)
        fputs("; " NEVER_RAN " was not called during the recording", page->stream);
    if (has_prior)
        fputs("; the recording began '" UNDER_WAY "', after the '" EARLIER "' lines", page->stream);
    if (page->source->measure != MEASURE_TIME)
        fprintf(page->stream, "; shares of %s (%s)", measure_table[page->source->measure].title,
                measure_text(page->source->measure, page->source->whole.value).text);
    if (page->source->idle.ns > 0)
        fprintf(page->stream, "; shares leave out %s of idle time (see --idle)",
                units_duration(page->source->idle.ns).text);
    text_print(page->stream, STYLE_YELLOW, remark);
    fputc('\n', page->stream);
    put_columns(&text, page, counted > 0 || has_prior ? "count" : "calls", "self", "total", "line");
    text_print(page->stream, STYLE_FAINT, bp_buffer_text(&text));
    fputc('\n', page->stream);
    bp_buffer_fini(&text);
}

static void widen_for(listing *page, uint64_t count)
{
    size_t width = MAX(strlen(units_count(count).text), strlen(NEVER_RAN));
    page->count_width = MAX(page->count_width, (int)width);
}

static void prepare_counts(listing *page, const annotated_file *file)
{
    for (size_t index = 0; index < file->functions.count; index++) {
        const profile_function *function =
            &page->source->functions.items[file->functions.items[index]];
        if (function->counts != PROFILE_COUNTS_CALLS || function->line == 0)
            continue;
        widen_for(page, *bp_map_insert(&page->calls, function->line) += function->calls);
        if (function->total.samples > 0)
            bp_map_insert(&page->sampled, function->line);
    }
    for (size_t index = 0; index < page->lines->count; index++)
        if (page->lines->items[index].counted || page->lines->items[index].earlier)
            widen_for(page, page->lines->items[index].count);
}

static void prepare_branches(listing *page, const annotated_file *file)
{
    BP_ARRAY(placed_function) functions = {0};
    for (size_t index = 0; index < file->functions.count; index++)
        bp_array_push(&functions)->function =
            &page->source->functions.items[file->functions.items[index]];
    branches_find(&page->branches, coverage_language_of(file->path, page->source->runtime),
                  page->text, functions.items, functions.count);
    bp_array_fini(&functions);
}

typedef struct {
    uint32_t first;
    uint32_t last;
} line_span;

typedef BP_ARRAY(line_span) line_spans;

static line_span span_of(const profile_function *function)
{
    line_span span = {function->line ? function->line : UINT32_MAX, function->line};
    for (size_t index = 0; index < function->lines.count; index++) {
        uint32_t line = function->lines.items[index].line;
        span.first = line != 0 && line < span.first ? line : span.first;
        span.last = line > span.last ? line : span.last;
    }
    return span;
}

static int by_first_line(const void *left, const void *right)
{
    return BP_COMPARE(((const line_span *)left)->first, ((const line_span *)right)->first);
}

/* The lines asked for, as far as there is text; beyond it, those that have something to show. */
static line_spans spans_to_show(const listing *page, const annotated_file *file)
{
    line_spans spans = {0};
    uint32_t end = (uint32_t)page->text->lines.count;
    if (file->whole)
        *bp_array_push(&spans) = (line_span){1, end};
    for (size_t index = 0; index < file->functions.count; index++) {
        const profile_function *function =
            &page->source->functions.items[file->functions.items[index]];
        line_span span = span_of(function);
        *bp_array_push(&spans) = (line_span){span.first, span.last < end ? span.last : end};
        if (function->line != 0)
            *bp_array_push(&spans) = (line_span){function->line, function->line};
    }
    for (size_t index = 0; index < page->lines->count; index++)
        *bp_array_push(&spans) =
            (line_span){page->lines->items[index].line, page->lines->items[index].line};
    bp_array_sort(&spans, by_first_line);
    return spans;
}

static void print_spans(listing *page, const annotated_file *file)
{
    line_spans spans = spans_to_show(page, file);
    uint64_t next = 0;
    for (size_t index = 0; index < spans.count; index++) {
        line_span span = spans.items[index];
        if (span.first > span.last)
            continue;
        if (next > 0 && span.first > next && page->text->path)
            fputc('\n', page->stream);
        for (next = span.first > next ? span.first : next; next <= span.last; next++)
            print_line(page, (uint32_t)next);
    }
    bp_array_fini(&spans);
}

void listing_print(FILE *stream, const profile *source, const annotated_file *file,
                   const report_lines *lines, const source_file *text, const char *remark)
{
    listing page = {.stream = stream, .source = source, .lines = lines, .text = text};
    prepare_counts(&page, file);
    prepare_branches(&page, file);
    print_file_heading(&page, file, remark);
    print_spans(&page, file);
    bp_map_fini(&page.calls);
    bp_map_fini(&page.sampled);
    bp_array_fini(&page.branches);
}
