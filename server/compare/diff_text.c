#include <math.h>

#include "server/compare/diff_output.h"
#include "server/compare/function_name.h"
#include "server/support/display.h"
#include "server/support/units.h"

/* A change that would print as 0.0. */
#define INVISIBLE_POINTS 0.05

typedef struct {
    FILE *stream;
    const diff *changes;
    size_t most_rows;
} diff_printer;

typedef void row_printer(const diff_printer *printer, const diff_row *row);

static void print_traces(const diff_printer *printer, const char *const *paths)
{
    const diff *changes = printer->changes;
    for (int side = 0; side < SIDE_COUNT; side++) {
        const profile *source = changes->pairs->profiles[side];
        fputs(side == SIDE_BASE ? "Base  " : "New   ", printer->stream);
        display_print(printer->stream, paths[side]);
        fprintf(printer->stream, ": %s", units_duration(source->duration_ns).text);
        if (source->sampled)
            fprintf(printer->stream, ", %s", units_counted(source->time.samples, "sample").text);
        if (changes->counts != PROFILE_COUNTS_NONE)
            fprintf(printer->stream, ", %s %s", units_count(changes->executions[side]).text,
                    changes->counts == PROFILE_COUNTS_BLOCKS ? "blocks run" : "calls");
        if (changes->unit_name)
            fprintf(printer->stream, ", %s units of work", units_count(changes->units[side]).text);
        fputc('\n', printer->stream);
    }
}

static void print_name(const diff_printer *printer, const diff_row *row)
{
    function_name_print(printer->stream, row->module, row->function, row->function->line);
    if (!row->pair->functions[SIDE_BASE])
        fputs("  [new only]", printer->stream);
    else if (!row->pair->functions[SIDE_NEW])
        fputs("  [base only]", printer->stream);
    else if (!row->pair->same_code)
        fputs("  [code changed]", printer->stream);
}

/* Prints the rows whose figure is above the floor, or else `none`. */
static void print_table(const diff_printer *printer, diff_figure *figure, double floor,
                        const char *heading, row_printer *print_figures, const char *none)
{
    diff_ranking ranking = {0};
    diff_rank_rows(printer->changes, figure, floor, &ranking);
    fprintf(printer->stream, "%s\n", ranking.count > 0 ? heading : none);
    for (size_t index = 0; index < ranking.count && index < printer->most_rows; index++) {
        print_figures(printer, ranking.items[index].row);
        print_name(printer, ranking.items[index].row);
        fputc('\n', printer->stream);
    }
    if (ranking.count > printer->most_rows)
        fprintf(printer->stream, "  and %zu more (--top N shows them)\n",
                ranking.count - printer->most_rows);
    bp_array_fini(&ranking);
}

static double time_change(const diff *changes, const diff_row *row)
{
    return fabs(diff_self_growth(changes, row));
}

static void print_time_figures(const diff_printer *printer, const diff_row *row)
{
    const diff *changes = printer->changes;
    fprintf(printer->stream, "%+8.1f%c", diff_self_growth(changes, row),
            diff_exceeds_noise(changes, row) ? ' ' : '~');
    for (int side = 0; side < SIDE_COUNT; side++)
        fprintf(printer->stream, "%7s %9s  ",
                units_percent(row->self[side].ns, changes->pairs->profiles[side]->time.ns).text,
                units_duration(row->self[side].ns).text);
    fprintf(printer->stream, "%+6.1f  ", diff_total_growth(changes, row));
}

static void print_time(const diff_printer *printer)
{
    fputs("\nSelf time, in points of each trace's total (~ is within sampling noise)\n",
          printer->stream);
    print_table(printer, time_change, INVISIBLE_POINTS,
                "  change              base                new   total  function",
                print_time_figures, "  no function's share changed");
}

static double value_change(const diff *changes, const diff_row *row)
{
    return fabs(diff_value_growth(changes, row));
}

static void print_value_figures(const diff_printer *printer, const diff_row *row)
{
    const diff *changes = printer->changes;
    uint64_t values[SIDE_COUNT];
    for (int side = 0; side < SIDE_COUNT; side++)
        values[side] = row->self[side].value / changes->units[side];
    bool grew = values[SIDE_NEW] >= values[SIDE_BASE];
    units_text change =
        units_format("%c%s", grew ? '+' : '-',
                     measure_text(changes->measure, values[grew] - values[!grew]).text);
    fprintf(printer->stream, "%12s %12s %12s %+7.1f  ", change.text,
            measure_text(changes->measure, values[SIDE_BASE]).text,
            measure_text(changes->measure, values[SIDE_NEW]).text, diff_self_growth(changes, row));
}

static void print_heading_end(const diff_printer *printer, double whole_growth, bool has_base)
{
    if (printer->changes->unit_name) {
        fputs(" for each call of ", printer->stream);
        display_print(printer->stream, printer->changes->unit_name);
    }
    if (has_base)
        fprintf(printer->stream, ": %+.2f%% in all", whole_growth);
    fputc('\n', printer->stream);
}

/* A share of the time hides how fast the machine was. Other measures compare as they are. */
static void print_values(const diff_printer *printer)
{
    const diff *changes = printer->changes;
    fprintf(printer->stream, "\nEach function's own %s", measure_table[changes->measure].title);
    print_heading_end(printer, diff_whole_value_growth(changes),
                      changes->pairs->profiles[SIDE_BASE]->whole.value > 0);
    print_table(printer, value_change, 0,
                "      change         base          new   share  function", print_value_figures,
                "  every function's is the same");
}

static double count_change(const diff *changes, const diff_row *row)
{
    return fabs(diff_count_growth(changes, row));
}

static void print_count_figures(const diff_printer *printer, const diff_row *row)
{
    const diff *changes = printer->changes;
    double rates[SIDE_COUNT];
    for (int side = 0; side < SIDE_COUNT; side++)
        rates[side] = (double)row->executions[side] / (double)changes->units[side];
    if (rates[SIDE_BASE] > 0)
        fprintf(printer->stream, "%+8.1f%%", 100 * (rates[SIDE_NEW] / rates[SIDE_BASE] - 1));
    else
        fprintf(printer->stream, "%9s", "from 0");
    for (int side = 0; side < SIDE_COUNT; side++) {
        if (changes->unit_name)
            fprintf(printer->stream, " %15.2f", rates[side]);
        else
            fprintf(printer->stream, " %15s", units_count(row->executions[side]).text);
    }
    fprintf(printer->stream, " %+7.1f  ", diff_share_growth(changes, row));
}

static void print_counts(const diff_printer *printer)
{
    const diff *changes = printer->changes;
    fputs(changes->counts == PROFILE_COUNTS_BLOCKS ? "\nBlocks run" : "\nCalls", printer->stream);
    print_heading_end(printer, diff_whole_count_growth(changes),
                      changes->executions[SIDE_BASE] > 0);
    print_table(printer, count_change, 0,
                "   change            base             new   share  function", print_count_figures,
                "  every function's count is the same");
}

static double overlap_shortfall(const diff *changes, const diff_row *row)
{
    (void)changes;
    return 100 * (1 - row->overlap);
}

static void print_overlap_figures(const diff_printer *printer, const diff_row *row)
{
    fprintf(printer->stream, "%8.1f%%  ", 100 * row->overlap);
}

static void print_overlap(const diff_printer *printer)
{
    const diff *changes = printer->changes;
    fprintf(printer->stream,
            "\nBlock overlap: %.1f%% weighted by executions, %.1f%% as the mean of %s functions\n",
            100 * changes->weighted_overlap, 100 * changes->mean_overlap,
            units_count(changes->overlap_count).text);
    print_table(printer, overlap_shortfall, INVISIBLE_POINTS, "  overlap  function",
                print_overlap_figures, "  every function's blocks run in the same proportions");
}

static void print_hot_sets(const diff_printer *printer)
{
    const diff_hot_sets *hot = &printer->changes->hot;
    fprintf(printer->stream,
            "\nHot sets (%g%% of %s): %.1f%% agreement; %zu in both, %zu base only, %zu new only\n",
            hot->percent,
            printer->changes->counts == PROFILE_COUNTS_NONE
                ? measure_table[printer->changes->measure].title
                : "executions",
            100 * hot->agreement, hot->shared, hot->sizes[SIDE_BASE] - hot->shared,
            hot->sizes[SIDE_NEW] - hot->shared);
}

static void print_breaches(const diff_printer *printer, const gate_breaches *breaches)
{
    static const char *const units[] = {[GATE_TIME] = " points of the time",
                                        [GATE_SHARE] = " points of the executions",
                                        [GATE_COUNT] = "% of the base's executions",
                                        [GATE_MEASURE] = "% of the base's total"};
    for (size_t index = 0; index < breaches->count; index++) {
        const gate_breach *breach = &breaches->items[index];
        fprintf(printer->stream, "%sOver --%s-threshold %g: ", index == 0 ? "\n" : "",
                gate_names[breach->kind], breach->threshold);
        if (breach->row)
            function_name_print(printer->stream, breach->row->module, breach->row->function,
                                breach->row->function->line);
        fputs(breach->row ? "" : "the whole program", printer->stream);
        if (isinf(breach->growth))
            fputs(" grew, and the base has none at all\n", printer->stream);
        else
            fprintf(printer->stream, " grew by %.*f%s\n", breach->growth < 0.1 ? 6 : 2,
                    breach->growth, units[breach->kind]);
    }
}

void diff_write_text(FILE *stream, const diff *changes, const gate_breaches *breaches,
                     const char *const *paths, size_t most_rows)
{
    const diff_printer printer = {stream, changes, most_rows};
    print_traces(&printer, paths);
    if (changes->measured)
        (changes->measure == MEASURE_TIME ? print_time : print_values)(&printer);
    if (changes->counts != PROFILE_COUNTS_NONE)
        print_counts(&printer);
    if (changes->overlap_count > 0)
        print_overlap(&printer);
    if (!isnan(changes->hot.agreement))
        print_hot_sets(&printer);
    print_breaches(&printer, breaches);
}
