#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "base/buffer.h"
#include "server/profile/wording.h"
#include "server/report/breakdown.h"
#include "server/report/report_text.h"
#include "server/support/units.h"

#define MOST_MINOR_ROWS 10 /* of the tables after the first, unless more are asked for */
#define LEAST_HOT_SAMPLES 5
#define NOT_MEASURED "-"

void report_put_function_cells(text_table *table, const profile *source, uint32_t function,
                               uint32_t line, const char *note)
{
    const profile_function *shown = &source->functions.items[function];
    bp_buffer place = {0};
    profile_put_place(&place, &source->modules.items[shown->module], shown, line);
    bp_buffer_put_text(&place, note);
    table_put(table, profile_function_shown_name(shown));
    table_put(table, bp_buffer_text(&place));
    bp_buffer_fini(&place);
}

void report_print_section(FILE *stream, text_table *table, size_t rows_in_all, const char *noun)
{
    size_t rows = table->cells.count / table->column_count;
    if (rows == 0)
        return;
    fputc('\n', stream);
    table_print(table, stream);
    if (rows_in_all > rows) {
        text_printf(stream, STYLE_FAINT, "  and %s",
                    units_counted(rows_in_all - rows, units_format("more %s", noun).text).text);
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

void report_put_value_cells(text_table *table, measure_id measure, uint64_t value, uint64_t whole)
{
    put_share(table, value, whole);
    table_put(table, value > 0 ? measure_text(measure, value).text : "");
}

/* ---- Functions ---- */

static void put_count(text_table *table, const profile_function *function, profile_counts needed,
                      uint64_t count)
{
    const char *mark = function->approximate ? "~" : "";
    if (function->counts < needed)
        table_put(table, NOT_MEASURED);
    else
        table_printf(table, "%s%s", mark,
                     function->covered && count > 0 ? "ran" : units_count(count).text);
}

static void put_function_row(text_table *table, const profile *source, uint32_t index,
                             uint32_t version)
{
    const profile_function *function = &source->functions.items[index];
    report_put_value_cells(table, source->measure, function->self.value, source->whole.value);
    put_time(table, function->self.waiting_ns);
    report_put_value_cells(table, source->measure, function->total.value, source->whole.value);
    put_count(table, function, PROFILE_COUNTS_CALLS, function->calls);
    put_count(table, function, PROFILE_COUNTS_BLOCKS, profile_function_executions(function));
    report_put_function_cells(table, source, index, function->line,
                              version > 0 ? units_format(" (version %" PRIu32 ")", version).text
                                          : "");
}

static void print_functions(FILE *stream, const profile *source, ranking_order order, size_t top)
{
    const char *column = source->whole.samples > 0 ? measure_table[source->measure].column : NULL;
    text_table table = {{column ? "self" : NULL, column,
                         source->whole.waiting_ns > 0 ? "waiting" : NULL, column ? "total" : NULL,
                         column, source->counts >= PROFILE_COUNTS_CALLS ? "calls" : NULL,
                         source->counts >= PROFILE_COUNTS_BLOCKS ? "blocks" : NULL, "function", ""},
                        .column_count = 9};
    profile_indexes ranking = ranking_of(source, order);
    profile_indexes versions = ranking_versions(source);
    size_t active = 0;
    for (size_t place = 0; place < ranking.count; place++) {
        uint32_t index = ranking.items[place];
        const profile_function *function = &source->functions.items[index];
        bool counted = function->calls > 0 || profile_function_executions(function) > 0;
        bool ran = function->total.samples > 0 || function->total.value > 0 ||
                   (counted && source->measure == MEASURE_TIME);
        if (ran && active++ < top)
            put_function_row(&table, source, index, versions.items[index]);
    }
    report_print_section(stream, &table, active, "function");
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
    report_print_section(stream, &table, rows.count, "block");
    bp_array_fini(&rows);
}

/* A sample that falls due as compiled code is left can land in an interpreted function. So one is
 * listed until a tenth of its time is compiled, if it has a hundredth of both kinds' time. */
static void print_uncompiled(FILE *stream, const profile *source, size_t top)
{
    if (!source->measures[MEASURE_INTERPRETED].recorded)
        return;
    uint64_t whole = source->measures[MEASURE_INTERPRETED].sum.value +
                     source->measures[MEASURE_COMPILED].sum.value;
    weighed_rows rows = {0};
    for (uint32_t index = 0; index < source->functions.count; index++) {
        profile_sum own = profile_function_sums(source, MEASURE_INTERPRETED, index).self;
        if (own.samples >= LEAST_HOT_SAMPLES && own.value >= whole / 100 &&
            own.value / 9 > profile_function_sums(source, MEASURE_COMPILED, index).self.value)
            *bp_array_push(&rows) = (weighed_row){own.value, index, 0};
    }
    bp_array_sort(&rows, by_falling_weight);
    text_table table = {{"share", "interpreted", "compiled", "hot, but not compiled", ""},
                        .column_count = 5};
    for (size_t place = 0; place < rows.count && place < top; place++) {
        uint32_t index = rows.items[place].owner;
        uint64_t compiled_ns = profile_function_sums(source, MEASURE_COMPILED, index).self.value;
        report_put_value_cells(&table, MEASURE_INTERPRETED, rows.items[place].weight,
                               source->time.ns);
        table_put(&table, compiled_ns > 0 ? units_duration(compiled_ns).text : "never");
        report_put_function_cells(&table, source, index, source->functions.items[index].line, "");
    }
    report_print_section(stream, &table, rows.count, "function");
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
    table_put(table, profile_function_shown_name(function));
    uint32_t line = profile_function_line_at(caller, site->offset);
    table_printf(table, "in %s at offset %" PRIu32 "%s", profile_function_shown_name(caller),
                 site->offset, line != 0 ? units_format(", line %" PRIu32, line).text : "");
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
    report_print_section(stream, &table, rows.count, "site");
    bp_array_fini(&rows);
}

static bool has_several_processes(const profile *source)
{
    for (size_t index = 0; index < source->threads.count; index++)
        if (source->threads.items[index].pid != source->pid)
            return true;
    return false;
}

static void print_threads(FILE *stream, const profile *source, size_t top)
{
    profile_sum *times = profile_thread_sums(source, MEASURE_TIME);
    weighed_rows rows = {0};
    for (uint32_t index = 0; index < source->threads.count; index++)
        if (times[index].samples > 0)
            *bp_array_push(&rows) =
                (weighed_row){times[index].ns - times[index].waiting_ns, index, 0};
    bp_array_sort(&rows, by_falling_weight);
    bool names_pids = has_several_processes(source);
    text_table table = {{"running", "waiting", "samples", "id", "thread", ""}, .column_count = 6};
    for (size_t place = 0; rows.count > 1 && place < rows.count && place < top; place++) {
        uint32_t index = rows.items[place].owner;
        const profile_thread *thread = &source->threads.items[index];
        put_time(&table, rows.items[place].weight);
        put_time(&table, times[index].waiting_ns);
        table_put(&table, units_count(times[index].samples).text);
        table_printf(&table, "%" PRIu64, thread->id);
        table_put(&table, thread->name);
        table_put(&table, names_pids ? units_format("pid %" PRIu64, thread->pid).text : "");
    }
    report_print_section(stream, &table, rows.count, "thread");
    bp_array_fini(&rows);
    bp_free(NULL, times);
}

/* ---- Processes, tags and gauges ---- */

static void print_processes(FILE *stream, const profile *source, size_t top)
{
    process_totals totals = breakdown_by_process(source);
    text_table table = {{"running", "waiting", "pid", "process", ""}, .column_count = 5};
    for (size_t place = 0; totals.count > 1 && place < totals.count && place < top; place++) {
        const process_total *process = &totals.items[place];
        put_time(&table, process->time.ns - process->time.waiting_ns);
        put_time(&table, process->time.waiting_ns);
        table_printf(&table, "%" PRIu64, process->pid);
        table_put(&table, process->command ? process->command : "");
        table_put(&table, "");
    }
    report_print_section(stream, &table, totals.count, "pid");
    bp_array_fini(&totals);
}

static void print_tags(FILE *stream, const profile *source, size_t top)
{
    const measure_row *measure = &measure_table[source->measure];
    if (!measure->tag_name)
        return;
    tag_totals totals = breakdown_by_tag(source, source->measure);
    uint64_t rest = source->whole.value;
    for (size_t place = 0; place < totals.count; place++)
        rest -= totals.items[place].value;
    if (totals.count > 0 && rest > 0) /* such as the arrays inside Lua's tables */
        *bp_array_push(&totals) = (tag_total){"[unknown]", rest};
    text_table table = {{"share", measure->column, measure->tag_name, ""}, .column_count = 4};
    for (size_t place = 0; place < totals.count && place < top; place++) {
        report_put_value_cells(&table, source->measure, totals.items[place].value,
                               source->whole.value);
        table_put(&table, totals.items[place].name);
        table_put(&table, "");
    }
    report_print_section(stream, &table, totals.count, measure->tag_name);
    bp_array_fini(&totals);
}

static void put_reading(text_table *table, const profile_gauge *gauge, double value)
{
    units_text (*show)(uint64_t) = strcmp(gauge->unit, "By") == 0 ? units_size : units_count;
    bool is_count = value >= 0 && value < 1e18 && (value >= 1000 || value == floor(value));
    table_put(table, (is_count ? show((uint64_t)round(value)) : units_format("%.3g", value)).text);
}

static void put_gauge_row(text_table *table, const profile *source, const profile_gauge *gauge)
{
    const double figures[] = {gauge->least, gauge->sum / (double)gauge->count, gauge->most,
                              gauge->last.value};
    for (size_t index = 0; index < BP_COUNT_OF(figures); index++)
        put_reading(table, gauge, figures[index]);
    if (gauge->is_increase)
        put_reading(table, gauge, gauge->sum);
    else
        table_put(table, "");
    table_put(table, gauge->name);
    const char *unit = strcmp(gauge->unit, "By") == 0 ? "" : gauge->unit;
    if (gauge->pid == source->pid)
        table_put(table, unit);
    else
        table_printf(table, "%s%spid %" PRIu64, unit, unit[0] ? ", " : "", gauge->pid);
}

/* Those that were always 0 come last. */
static void print_gauges(FILE *stream, const profile *source, size_t top)
{
    text_table table = {{"least", "mean", "most", "last", "in all", "gauge", ""},
                        .column_count = 7};
    size_t shown = 0;
    for (int wants_zeros = false; wants_zeros <= true; wants_zeros++)
        for (size_t index = 0; index < source->gauges.count && shown < top; index++) {
            const profile_gauge *gauge = &source->gauges.items[index];
            if ((gauge->least == 0 && gauge->most == 0) != wants_zeros)
                continue;
            put_gauge_row(&table, source, gauge);
            shown++;
        }
    report_print_section(stream, &table, source->gauges.count, "gauge");
}

void report_print_tables(FILE *stream, const profile *source, ranking_order order, size_t top)
{
    size_t minor = MAX(top / 2, MIN(top, MOST_MINOR_ROWS));
    print_functions(stream, source, order, top);
    print_tags(stream, source, minor);
    if (source->measure != MEASURE_TIME)
        return;
    print_uncompiled(stream, source, minor);
    if (!source->covered)
        print_blocks(stream, source, minor);
    print_sites(stream, source, minor);
    print_processes(stream, source, minor);
    print_threads(stream, source, minor);
    print_gauges(stream, source, source->sampled ? minor : 2 * top);
}
