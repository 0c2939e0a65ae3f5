#include <inttypes.h>

#include "base/buffer.h"
#include "server/report/report_text.h"
#include "server/support/units.h"

#define MOST_MINOR_ROWS 10 /* of the tables after the first, unless more are asked for */
#define LONGEST_FULL_PARAMETERS 32
#define NOT_MEASURED "-"

/* Leaves the namespaces out of a long list of .NET parameters. */
static void put_name(text_table *table, const char *name)
{
    const char *next = name + strcspn(name, "(");
    bp_buffer brief = {0};
    bp_buffer_put(&brief, name, (size_t)(next - name));
    bool shorten = strlen(next) > LONGEST_FULL_PARAMETERS;
    for (size_t word = brief.size; *next; next++) {
        bp_buffer_put_u8(&brief, (uint8_t)*next);
        if (shorten && *next == '.')
            brief.size = word;
        else if (strchr("(,<", *next))
            word = brief.size;
    }
    table_put(table, bp_buffer_text(&brief));
    bp_buffer_fini(&brief);
}

void report_put_function_cells(text_table *table, const profile *source, uint32_t function,
                               uint32_t line, const char *note)
{
    const profile_function *shown = &source->functions.items[function];
    bp_buffer place = {0};
    if (shown->source_path)
        bp_buffer_put_text(&place, basename(shown->source_path));
    else if (shown->kind != PROFILE_FUNCTION_UNRESOLVED)
        bp_buffer_put_text(&place, source->modules.items[shown->module].name);
    if (line != 0)
        bp_buffer_printf(&place, ":%" PRIu32, line);
    bp_buffer_put_text(&place, note);
    if (shown->code_hash == 0)
        put_name(table, shown->name);
    else
        table_put(table, shown->name);
    table_put(table, bp_buffer_text(&place));
    bp_buffer_fini(&place);
}

static void print_section(FILE *stream, text_table *table, size_t rows_in_all, const char *noun)
{
    size_t rows = table->cells.count / table->column_count;
    if (rows == 0)
        return;
    fputc('\n', stream);
    table_print(table, stream);
    if (rows_in_all > rows) {
        char more[128];
        snprintf(more, sizeof more, "  and %s more %s%s", units_count(rows_in_all - rows).text,
                 noun, units_plural(rows_in_all - rows));
        text_print(stream, STYLE_FAINT, more);
        fputc('\n', stream);
    }
}

static void put_time(text_table *table, uint64_t ns)
{
    table_put(table, ns > 0 ? units_duration(ns).text : "");
}

static void put_share(text_table *table, uint64_t part, uint64_t whole)
{
    table_put(table, part > 0 ? units_percent(part, whole).text : "");
}

void report_put_time_cells(text_table *table, uint64_t ns, uint64_t whole_ns)
{
    put_share(table, ns, whole_ns);
    put_time(table, ns);
}

/* ---- Functions ---- */

static void put_count(text_table *table, const profile_function *function, profile_counts needed,
                      uint64_t count)
{
    char text[40];
    snprintf(text, sizeof text, "%s%s", function->approximate ? "~" : "", units_count(count).text);
    table_put(table, function->counts >= needed ? text : NOT_MEASURED);
}

static void put_function_row(text_table *table, const profile *source, uint32_t index,
                             uint32_t version)
{
    const profile_function *function = &source->functions.items[index];
    report_put_time_cells(table, function->self.ns, source->time.ns);
    put_time(table, function->self.waiting_ns);
    report_put_time_cells(table, function->total.ns, source->time.ns);
    put_count(table, function, PROFILE_COUNTS_CALLS, function->calls);
    put_count(table, function, PROFILE_COUNTS_BLOCKS, profile_function_executions(function));
    char note[32] = "";
    if (version > 0)
        snprintf(note, sizeof note, " (version %" PRIu32 ")", version);
    report_put_function_cells(table, source, index, function->line, note);
}

static void print_functions(FILE *stream, const profile *source, ranking_order order, size_t top)
{
    bool timed = source->time.samples > 0;
    text_table table = {{timed ? "self" : NULL, timed ? "time" : NULL,
                         source->time.waiting_ns > 0 ? "waiting" : NULL, timed ? "total" : NULL,
                         timed ? "time" : NULL,
                         source->counts >= PROFILE_COUNTS_CALLS ? "calls" : NULL,
                         source->counts >= PROFILE_COUNTS_BLOCKS ? "blocks" : NULL, "function", ""},
                        .column_count = 9};
    profile_indexes ranking = ranking_of(source, order);
    profile_indexes versions = ranking_versions(source);
    size_t active = 0;
    for (size_t place = 0; place < ranking.count; place++) {
        uint32_t index = ranking.items[place];
        const profile_function *function = &source->functions.items[index];
        bool ran = function->total.samples > 0 || function->calls > 0 ||
                   profile_function_executions(function) > 0;
        if (ran && active++ < top)
            put_function_row(&table, source, index, versions.items[index]);
    }
    print_section(stream, &table, active, "function");
    bp_array_fini(&ranking);
    bp_array_fini(&versions);
}

/* ---- Blocks, inlining sites and threads ---- */

typedef struct {
    uint64_t weight;
    uint32_t owner;
    uint32_t part;
} weighed_row;

typedef BP_ARRAY(weighed_row) weighed_rows;

static int by_falling_weight(const void *left, const void *right)
{
    const weighed_row *first = left;
    const weighed_row *second = right;
    if (first->weight != second->weight)
        return BP_COMPARE(second->weight, first->weight);
    return first->owner != second->owner ? BP_COMPARE(first->owner, second->owner)
                                         : BP_COMPARE(first->part, second->part);
}

static void print_blocks(FILE *stream, const profile *source, size_t top)
{
    weighed_rows rows = {0};
    uint64_t entries = 0;
    for (uint32_t index = 0; index < source->functions.count; index++) {
        const profile_function *function = &source->functions.items[index];
        for (uint32_t block = 0; block < function->blocks.count; block++) {
            uint64_t count = function->blocks.items[block].count;
            entries += count;
            if (count > 0)
                *bp_array_push(&rows) = (weighed_row){count, index, block};
        }
    }
    bp_array_sort(&rows, by_falling_weight);
    text_table table = {{"share", "entries", "offset", "hottest blocks", ""}, .column_count = 5};
    for (size_t place = 0; place < rows.count && place < top; place++) {
        const weighed_row *row = &rows.items[place];
        const profile_function *function = &source->functions.items[row->owner];
        const profile_block *block = &function->blocks.items[row->part];
        put_share(&table, row->weight, entries);
        put_count(&table, function, PROFILE_COUNTS_BLOCKS, row->weight);
        table_put(&table, units_count(block->offset).text);
        report_put_function_cells(&table, source, row->owner, block->line,
                                  block->kind == PROFILE_BLOCK_LOOP_HEAD ? " (loop)" : "");
    }
    print_section(stream, &table, rows.count, "block");
    bp_array_fini(&rows);
}

static uint64_t site_executions(const profile_site *site)
{
    uint64_t sum = 0;
    for (size_t block = 0; block < site->block_counts.count; block++)
        sum += site->block_counts.items[block];
    return sum;
}

static void put_site_row(text_table *table, const profile *source, const weighed_row *row)
{
    const profile_function *function = &source->functions.items[row->owner];
    const profile_site *site = &function->sites.items[row->part];
    const profile_function *caller = &source->functions.items[site->caller];
    put_count(table, function, PROFILE_COUNTS_CALLS, site->calls);
    put_count(table, function, PROFILE_COUNTS_BLOCKS, site_executions(site));
    table_put(table, function->name);
    bp_buffer place = {0};
    uint32_t line = profile_function_line_at(caller, site->offset);
    bp_buffer_printf(&place, "in %s at offset %" PRIu32, caller->name, site->offset);
    if (line != 0)
        bp_buffer_printf(&place, ", line %" PRIu32, line);
    table_put(table, bp_buffer_text(&place));
    bp_buffer_fini(&place);
}

static void print_sites(FILE *stream, const profile *source, size_t top)
{
    weighed_rows rows = {0};
    for (uint32_t index = 0; index < source->functions.count; index++)
        for (uint32_t part = 0; part < source->functions.items[index].sites.count; part++) {
            const profile_site *site = &source->functions.items[index].sites.items[part];
            *bp_array_push(&rows) = (weighed_row){site->calls + site_executions(site), index, part};
        }
    bp_array_sort(&rows, by_falling_weight);
    text_table table = {{"calls", "blocks", "inlined copies", "(part of the counts above)"},
                        .column_count = 4};
    for (size_t place = 0; place < rows.count && place < top; place++)
        put_site_row(&table, source, &rows.items[place]);
    print_section(stream, &table, rows.count, "site");
    bp_array_fini(&rows);
}

static void print_threads(FILE *stream, const profile *source, size_t top)
{
    profile_time *times = profile_thread_times(source);
    weighed_rows rows = {0};
    for (uint32_t index = 0; index < source->threads.count; index++)
        if (times[index].samples > 0)
            *bp_array_push(&rows) =
                (weighed_row){times[index].ns - times[index].waiting_ns, index, 0};
    bp_array_sort(&rows, by_falling_weight);
    text_table table = {{"running", "waiting", "samples", "id", "thread", ""}, .column_count = 6};
    for (size_t place = 0; rows.count > 1 && place < rows.count && place < top; place++) {
        uint32_t index = rows.items[place].owner;
        const profile_thread *thread = &source->threads.items[index];
        char number[32];
        put_time(&table, rows.items[place].weight);
        put_time(&table, times[index].waiting_ns);
        table_put(&table, units_count(times[index].samples).text);
        snprintf(number, sizeof number, "%" PRIu64, thread->id);
        table_put(&table, number);
        table_put(&table, thread->name);
        snprintf(number, sizeof number, "pid %" PRIu64, thread->pid);
        table_put(&table, thread->pid != source->pid ? number : "");
    }
    print_section(stream, &table, rows.count, "thread");
    bp_array_fini(&rows);
    bp_free(NULL, times);
}

void report_print_tables(FILE *stream, const profile *source, ranking_order order, size_t top)
{
    size_t minor = top / 2 > MOST_MINOR_ROWS ? top / 2
                   : top < MOST_MINOR_ROWS   ? top
                                             : MOST_MINOR_ROWS;
    print_functions(stream, source, order, top);
    print_blocks(stream, source, minor);
    print_sites(stream, source, minor);
    print_threads(stream, source, minor);
}
