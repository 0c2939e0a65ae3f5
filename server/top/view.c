#include "server/top/view.h"

#include <inttypes.h>

#include "base/glob.h"
#include "base/text.h"
#include "server/support/display.h"
#include "server/support/units.h"

#define BOLD "\033[1m"
#define DIM "\033[2m"
#define REVERSE "\033[7m"
#define PLAIN "\033[m"
#define ERASE_LINE "\033[2K"
#define FIGURES_FORMAT "%6s %9s %6s %9s %12s  "
#define LINES_AROUND_ROWS 4

typedef struct {
    const top_row *row;
    uint64_t self;
    uint64_t total;
    uint64_t rank; /* highest first */
} shown_row;

typedef BP_ARRAY(shown_row) shown_rows;

/* ---- Choosing rows ---- */

static uint64_t value_in(const top_view *view, const profile_sum *sum)
{
    return sum->value - (view->hides_waiting ? sum->waiting_ns : 0);
}

static bool row_matches(const char *filter, const top_row *row)
{
    if (!strpbrk(filter, "*?"))
        return strcasestr(row->name, filter) || strcasestr(row->place, filter) ||
               strcasestr(row->module_name, filter);
    return bp_glob_matches(filter, row->place) ||
           bp_glob_selects_function(filter, &(bp_glob_function){.name = row->name,
                                                                .module_name = row->module_name,
                                                                .module_path = row->path});
}

static int compare_rows(const void *left_item, const void *right_item)
{
    const shown_row *left = left_item;
    const shown_row *right = right_item;
    if (left->rank != right->rank)
        return BP_COMPARE(right->rank, left->rank);
    int order = strcmp(left->row->name, right->row->name);
    return order != 0 ? order : BP_COMPARE(left->row, right->row);
}

static shown_rows choose_rows(const top_view *view, const top_table *table)
{
    shown_rows shown = {0};
    for (size_t index = 0; index < table->rows.count; index++) {
        const top_row *row = &table->rows.items[index];
        const top_figures *figures = &row->figures[view->span];
        shown_row next = {row, value_in(view, &figures->self), value_in(view, &figures->total), 0};
        if ((next.total == 0 && figures->calls == 0) || !row_matches(view->filter, row))
            continue;
        uint64_t ranks[] = {next.self, next.total, figures->calls, 0};
        next.rank = ranks[view->order];
        *bp_array_push(&shown) = next;
    }
    bp_array_sort(&shown, compare_rows);
    return shown;
}

/* ---- Text ---- */

static void put_figures(const top_view *view, const top_table *table, const shown_row *shown,
                        bp_buffer *out)
{
    const top_totals *totals = &table->totals[view->span];
    uint64_t whole = value_in(view, &totals->whole);
    double calls = (double)shown->row->figures[view->span].calls;
    units_text rate = {"-"};
    if (shown->row->counted) {
        double per_second = calls * NS_PER_SECOND / (double)(totals->counted_ns + 1);
        rate = calls > 0 && per_second < 0.5
                   ? (units_text){"<1"}
                   : units_count(per_second < 1e18 ? (uint64_t)(per_second + 0.5) : UINT64_MAX);
    }
    bp_buffer_printf(out, FIGURES_FORMAT, units_percent(shown->self, whole).text,
                     measure_text(table->measure, shown->self).text,
                     units_percent(shown->total, whole).text,
                     measure_text(table->measure, shown->total).text, rate.text);
}

static void put_summary(const top_view *view, const top_table *table, bp_buffer *out)
{
    const top_totals *totals = &table->totals[view->span];
    uint64_t seconds = table->totals[TOP_SINCE_START].duration_ns / NS_PER_SECOND;
    bp_buffer_printf(out, "%" PRIu64 ":%02" PRIu64 "  %s %s: %s samples, ", seconds / 60,
                     seconds % 60, view->span == TOP_LATEST ? "last" : "all",
                     units_duration(totals->duration_ns).text,
                     units_count(totals->whole.samples + totals->idle.samples).text);
    if (table->measure == MEASURE_TIME)
        bp_buffer_printf(out, "%s waiting%s",
                         units_percent(totals->whole.waiting_ns, totals->whole.ns).text,
                         view->hides_waiting ? " (hidden)" : "");
    else
        bp_buffer_printf(out, "%s: %s", measure_table[table->measure].title,
                         measure_text(table->measure, totals->whole.value).text);
    bp_buffer_printf(out, ", %s lost", units_count(table->lost_events).text);
    if (totals->idle.ns > 0)
        bp_buffer_printf(out, "; %s idle folded away", units_duration(totals->idle.ns).text);
}

static void put_headings(const top_view *view, bool marked, bp_buffer *out)
{
    const char *headings[] = {"SELF", "TOTAL", "CALLS/S", "FUNCTION"};
    static const char *const marks[] = {"▼SELF", "▼TOTAL", "▼CALLS/S", "FUNCTION▲"};
    static const int widths[] = {16, 16, 12, 0};
    if (marked)
        headings[view->order] = marks[view->order];
    for (size_t index = 0; index < BP_COUNT_OF(headings); index++) {
        int padding = widths[index] - (int)display_width(headings[index]);
        bp_buffer_printf(out, "%*s%s%s", padding > 0 ? padding : 1, "", headings[index],
                         widths[index] > 0 ? " " : "");
    }
}

void top_view_put_lines(const top_view *view, const top_table *table, size_t row_count,
                        bp_buffer *out)
{
    shown_rows shown = choose_rows(view, table);
    put_summary(view, table, out);
    bp_buffer_put_u8(out, '\n');
    put_headings(view, false, out);
    bp_buffer_put_u8(out, '\n');
    for (size_t index = 0; index < shown.count && index < row_count; index++) {
        put_figures(view, table, &shown.items[index], out);
        display_put(out, shown.items[index].row->name);
        bp_buffer_put_text(out, *shown.items[index].row->place ? "  " : "");
        display_put(out, shown.items[index].row->place);
        bp_buffer_put_u8(out, '\n');
    }
    bp_array_fini(&shown);
}

/* ---- The screen ---- */

typedef struct {
    bp_buffer *out;
    bp_buffer text; /* the next piece of the line */
    size_t columns;
    size_t columns_left;
} painter;

static void begin_line(painter *paint, size_t line)
{
    bp_buffer_printf(paint->out, "\033[%zuH" ERASE_LINE, line);
    paint->columns_left = paint->columns;
}

static void paint_text(painter *paint, const char *style, const char *text)
{
    bp_buffer_put_text(paint->out, style);
    if (paint->columns_left > 0)
        paint->columns_left -= display_put_clipped(paint->out, text, paint->columns_left);
    bp_buffer_put_text(paint->out, *style ? PLAIN : "");
}

static void paint_piece(painter *paint, const char *style)
{
    paint_text(paint, style, bp_buffer_text(&paint->text));
    bp_buffer_clear(&paint->text);
}

static void paint_top(painter *paint, const top_view *view, const top_table *table)
{
    begin_line(paint, 1);
    paint_text(paint, BOLD, view->title);
    begin_line(paint, 2);
    if (view->paused) {
        paint_text(paint, REVERSE, " PAUSED ");
        paint_text(paint, "", " ");
    }
    put_summary(view, table, &paint->text);
    if (*view->filter && !view->edits_filter)
        bp_buffer_printf(&paint->text, "  filter: %s", view->filter);
    paint_piece(paint, "");
    begin_line(paint, 3);
    put_headings(view, true, &paint->text);
    for (size_t width = display_width(bp_buffer_text(&paint->text)); width < paint->columns;
         width++)
        bp_buffer_put_u8(&paint->text, ' ');
    paint_piece(paint, REVERSE);
}

static void paint_row(painter *paint, const top_view *view, const top_table *table,
                      const shown_row *shown)
{
    put_figures(view, table, shown, &paint->text);
    paint_piece(paint, "");
    /* The end of a qualified name says more than its start. */
    const char *name = shown->row->name;
    const char *dot = NULL;
    while (strcspn(name, "(") > paint->columns_left && (dot = strchr(name, '.')) &&
           dot < name + strcspn(name, "(["))
        name = dot + 1;
    paint_text(paint, "", name);
    if (paint->columns_left >= display_width(shown->row->place) + 2) {
        paint_text(paint, "", "  ");
        paint_text(paint, DIM, shown->row->place);
    }
}

static void paint_keys(painter *paint, const top_view *view)
{
    static const char *const keys[][2] = {
        {"q", " quit  "},     {"s t c n", " sort  "}, {"/", " filter  "}, {"p", " pause  "},
        {"a", " all/last  "}, {"w", " waiting  "},    {"↑↓", " scroll"}};
    if (view->edits_filter) {
        paint_text(paint, BOLD, "Filter: ");
        paint_text(paint, "", view->filter);
        paint_text(paint, REVERSE, " ");
        paint_text(paint, DIM, "  Enter keeps it, Esc clears it");
        return;
    }
    for (size_t index = 0; index < BP_COUNT_OF(keys); index++) {
        paint_text(paint, BOLD, keys[index][0]);
        paint_text(paint, DIM, keys[index][1]);
    }
}

static const char *why_empty(const top_view *view, const top_table *table)
{
    if (table->rows.count == 0)
        return "  Waiting for the first samples";
    return *view->filter ? "  No function matches the filter" : "  Nothing ran";
}

void top_view_put_screen(top_view *view, const top_table *table, size_t columns, size_t lines,
                         bp_buffer *out)
{
    painter paint = {.out = out, .columns = columns};
    shown_rows shown = choose_rows(view, table);
    size_t reserved = LINES_AROUND_ROWS + (view->notice != NULL);
    view->page_rows = lines > reserved ? lines - reserved : 0;
    if (view->first_row + view->page_rows > shown.count)
        view->first_row = shown.count > view->page_rows ? shown.count - view->page_rows : 0;
    paint_top(&paint, view, table);
    for (size_t index = 0; index < view->page_rows; index++) {
        begin_line(&paint, LINES_AROUND_ROWS + index);
        if (view->first_row + index < shown.count)
            paint_row(&paint, view, table, &shown.items[view->first_row + index]);
        else if (index == 0)
            paint_text(&paint, DIM, why_empty(view, table));
    }
    if (view->notice && lines >= reserved) {
        begin_line(&paint, lines - 1);
        paint_text(&paint, BOLD, view->notice);
    }
    begin_line(&paint, lines);
    paint_keys(&paint, view);
    bp_array_fini(&shown);
    bp_buffer_fini(&paint.text);
}
