#include "server/report/annotation.h"

#include <errno.h>
#include <inttypes.h>

#include "base/intern.h"
#include "base/map.h"
#include "base/text.h"
#include "server/report/line_totals.h"
#include "server/report/report_text.h"
#include "server/support/spelling.h"
#include "server/support/units.h"

#define NEVER_RAN "#####"
#define TAB_COLUMNS 4
#define HOT_SHARE_DIVISOR 20 /* a line with a twentieth of all time stands out */
#define MOST_WARNINGS 5

/* One version of one source file. */
typedef struct {
    const char *path;
    uint64_t hash;
    uint32_t number;
    bool wanted;
    bool whole; /* the file was asked for, rather than some of its functions */
    uint64_t self_ns;
    uint64_t executions;
    profile_indexes functions; /* those to show */
} annotated_file;

typedef struct {
    FILE *stream;
    const profile *source;
    const annotation_options *options;
    BP_ARRAY(annotated_file) files;
    profile_indexes function_files;
    profile_indexes lineless; /* functions with blocks but no lines */
    size_t missing_sources;
} annotation;

/* ---- Choosing ---- */

static bool names_file(const char *glob, const char *path)
{
    for (const char *tail = path; tail; tail = strchr(tail, '/')) {
        if (bp_glob_matches(glob, tail) || bp_glob_matches(glob, tail += *tail == '/'))
            return true;
    }
    return false;
}

/* "deposit" stands for "Account:deposit" and "Bank.Account.deposit(int32)" too. */
static bool names_function(const profile *source, const profile_function *function,
                           const char *glob)
{
    static const char *const prefixes[] = {"", "*.", "*:"};
    bool matches = false;
    bp_buffer longer = {0};
    for (size_t index = 0; index < BP_COUNT_OF(prefixes) && !matches; index++) {
        bp_buffer_clear(&longer);
        bp_buffer_printf(&longer, "%s%s", prefixes[index], glob);
        matches = profile_function_matches(source, function, bp_buffer_text(&longer));
    }
    bp_buffer_fini(&longer);
    return matches;
}

static annotated_file *file_of(annotation *work, const profile_function *function, bp_intern *keys)
{
    const char *path = profile_function_path(work->source, function);
    uint64_t hash =
        function->source_path ? 0 : work->source->modules.items[function->module].source_hash;
    bp_buffer key = {0};
    bp_buffer_put_u64(&key, hash);
    bp_buffer_put_text(&key, path);
    uint32_t number = bp_intern_add(keys, key.bytes, key.size, NULL);
    bp_buffer_fini(&key);
    const char *name = work->options->name;
    if (number == work->files.count)
        *bp_array_push(&work->files) = (annotated_file){
            path, hash, number, .whole = name ? names_file(name, path) : !work->source->narrowed};
    return &work->files.items[number];
}

static void choose(annotation *work)
{
    const char *name = work->options->name;
    bp_intern keys = {0};
    for (uint32_t index = 0; index < work->source->functions.count; index++) {
        const profile_function *function = &work->source->functions.items[index];
        uint64_t executions = profile_function_executions(function);
        bool ran = executions > 0 || function->total.samples > 0;
        bool wanted = name ? names_function(work->source, function, name) : ran;
        *bp_array_push(&work->function_files) = PROFILE_NONE;
        if (function->kind != PROFILE_FUNCTION_CODE)
            continue;
        if (function->lines.count == 0 && function->line == 0) {
            if (wanted && function->counts == PROFILE_COUNTS_BLOCKS)
                *bp_array_push(&work->lineless) = index;
            continue;
        }
        annotated_file *file = file_of(work, function, &keys);
        file->wanted |= wanted || (name && file->whole);
        if (!wanted && !file->whole)
            continue;
        work->function_files.items[index] = file->number;
        *bp_array_push(&file->functions) = index;
        file->self_ns += function->self.ns;
        file->executions += executions;
    }
    bp_intern_fini(&keys);
}

static int hottest_first(const void *left, const void *right)
{
    const annotated_file *first = left;
    const annotated_file *second = right;
    if (first->self_ns != second->self_ns)
        return BP_COMPARE(second->self_ns, first->self_ns);
    return first->executions != second->executions
               ? BP_COMPARE(second->executions, first->executions)
               : BP_COMPARE(first->number, second->number);
}

/* ---- One file ---- */

typedef struct {
    FILE *stream;
    const profile *source;
    const report_lines *lines;
    source_file text;
    bp_map calls; /* by the line of the definition, for functions whose blocks were not counted */
    int count_width; /* 0 leaves the column out */
    size_t next;     /* in `lines` */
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
    if (page->source->time.ns > 0)
        bp_buffer_printf(row, "%8s%8s", self, total);
    bp_buffer_printf(row, "%7s", line);
}

static units_text share_of(const listing *page, uint64_t ns)
{
    return ns > 0 ? units_percent(ns, page->source->time.ns) : (units_text){""};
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
    char line[16];
    snprintf(line, sizeof line, "%" PRIu32, number);
    bp_buffer row = {0};
    put_columns(&row, page,
                !counted ? ""
                : count  ? units_count(count).text
                         : NEVER_RAN,
                share_of(page, totals.self.ns).text, share_of(page, totals.total.ns).text, line);
    if (number <= page->text.lines.count && page->text.lines.items[number - 1][0]) {
        bp_buffer_put_text(&row, "  ");
        put_code(&row, page->text.lines.items[number - 1]);
    }
    bool hot = totals.self.ns > page->source->time.ns / HOT_SHARE_DIVISOR;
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
    for (size_t index = 0; index < page->lines->count; index++) {
        counted += page->lines->items[index].counted;
        run += page->lines->items[index].count > 0;
    }
    bp_buffer text = {0};
    text_print(page->stream, STYLE_BOLD, page->text.path ? page->text.path : file->path);
    if (counted > 0)
        fprintf(page->stream, ": %zu of %zu lines ran (%s)", run, counted,
                units_percent(run, counted).text);
    text_print(page->stream, STYLE_YELLOW, remark);
    fputc('\n', page->stream);
    put_columns(&text, page, counted > 0 ? "count" : "calls", "self", "total", "line");
    text_print(page->stream, STYLE_FAINT, bp_buffer_text(&text));
    fputc('\n', page->stream);
    bp_buffer_fini(&text);
}

static void widen_for(listing *page, uint64_t count)
{
    int width = (int)strlen(units_count(count).text);
    if (width < (int)strlen(NEVER_RAN))
        width = (int)strlen(NEVER_RAN);
    if (width > page->count_width)
        page->count_width = width;
}

static void prepare_counts(listing *page, const annotated_file *file)
{
    for (size_t index = 0; index < file->functions.count; index++) {
        const profile_function *function =
            &page->source->functions.items[file->functions.items[index]];
        if (function->counts == PROFILE_COUNTS_CALLS && function->line != 0)
            widen_for(page, *bp_map_insert(&page->calls, function->line) += function->calls);
    }
    for (size_t index = 0; index < page->lines->count; index++)
        if (page->lines->items[index].counted)
            widen_for(page, page->lines->items[index].count);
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
    uint32_t end = (uint32_t)page->text.lines.count;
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
        if (next > 0 && span.first > next && page->text.path)
            fputc('\n', page->stream);
        for (next = span.first > next ? span.first : next; next <= span.last; next++)
            print_line(page, (uint32_t)next);
    }
    bp_array_fini(&spans);
}

static void print_file(annotation *work, const annotated_file *file, const report_lines *lines)
{
    listing page = {.stream = work->stream, .source = work->source, .lines = lines};
    const char *remark = "";
    bp_error error;
    if (source_load(work->options->sources, file->path, file->hash, &page.text, &error) < 0) {
        remark = " [no source]";
        if (work->missing_sources++ < MOST_WARNINGS)
            work->options->warn(error.message);
    } else if (page.text.changed) {
        remark = " [changed since the recording]";
        bp_fail(&error, 0, "%s has changed since the recording, so its lines may not match",
                page.text.path);
        work->options->warn(error.message);
    }
    prepare_counts(&page, file);
    print_file_heading(&page, file, remark);
    print_spans(&page, file);
    bp_map_fini(&page.calls);
    source_file_fini(&page.text);
}

/* ---- The whole ---- */

static void print_blocks(const annotation *work, const profile_function *function)
{
    text_print(work->stream, STYLE_BOLD, work->source->modules.items[function->module].name);
    text_print(work->stream, STYLE_BOLD, "!");
    text_print(work->stream, STYLE_BOLD, function->name);
    fputs(": the trace has no lines for it\n", work->stream);
    text_table table = {{"count", "block", ""}, .column_count = 3};
    for (size_t index = 0; index < function->blocks.count; index++) {
        const profile_block *block = &function->blocks.items[index];
        char offset[32];
        snprintf(offset, sizeof offset, function->token ? "IL_%04" PRIx32 : "offset %" PRIu32,
                 block->offset);
        table_put(&table, block->count ? units_count(block->count).text : NEVER_RAN);
        table_put(&table, offset);
        table_put(&table, "");
    }
    table_print(&table, work->stream);
}

static int explain_nothing(const annotation *work, bp_error *error)
{
    const char *name = work->options->name;
    spelling search = {.typed = name};
    bool matched = !name;
    for (size_t index = 0; !matched && index < work->source->functions.count; index++) {
        matched = names_function(work->source, &work->source->functions.items[index], name);
        spelling_consider(&search, work->source->functions.items[index].name);
    }
    if (matched)
        return bp_fail(error, -ENODATA,
                       "the trace has neither lines nor block counts for %s; 'blockpipe report' "
                       "shows what it has",
                       name ? name : "any code that ran");
    if (search.best)
        return bp_fail(error, -ENOENT, "no function or file matches '%s'; did you mean '%s'?", name,
                       search.best);
    return bp_fail(error, -ENOENT,
                   "no function or file matches '%s'; 'blockpipe report' lists the functions",
                   name);
}

int annotation_print(FILE *stream, const profile *source, const annotation_options *options,
                     bp_error *error)
{
    annotation work = {.stream = stream, .source = source, .options = options};
    choose(&work);
    report_lines *lines = bp_allocate(NULL, work.files.count * sizeof *lines);
    report_line_totals_by_file(source, work.function_files.items, lines, work.files.count);
    bp_array_sort(&work.files, hottest_first);
    size_t shown = 0;
    for (size_t index = 0; index < work.files.count; index++) {
        annotated_file *file = &work.files.items[index];
        if (file->wanted) {
            fputs(shown++ > 0 ? "\n" : "", stream);
            print_file(&work, file, &lines[file->number]);
        }
        bp_array_fini(&lines[file->number]);
        bp_array_fini(&file->functions);
    }
    for (size_t index = 0; index < work.lineless.count; index++) {
        fputs(shown++ > 0 ? "\n" : "", stream);
        print_blocks(&work, &source->functions.items[work.lineless.items[index]]);
    }
    bp_free(NULL, lines);
    bp_array_fini(&work.files);
    bp_array_fini(&work.function_files);
    bp_array_fini(&work.lineless);
    return shown > 0 ? 0 : explain_nothing(&work, error);
}
