#include "server/support/table.h"

#include <stdlib.h>
#include <sys/param.h>

#include "server/support/display.h"
#include "server/support/format.h"

#define GAP 2
#define NARROWEST_NAME 24
#define WIDEST_ALIGNED_NAME 48

static bool takes_styles(FILE *stream)
{
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return !(refusal && refusal[0]) && terminal && strcmp(terminal, "dumb") != 0 &&
           display_columns(stream) > 0;
}

static size_t print_clipped(FILE *stream, text_style style, const char *text, size_t columns)
{
    static const char *const codes[] = {
        [STYLE_BOLD] = "1", [STYLE_FAINT] = "2", [STYLE_RED] = "31", [STYLE_YELLOW] = "33"};
    bp_buffer escaped = {0};
    size_t used = display_put_clipped(&escaped, text, columns);
    if (style != STYLE_PLAIN && takes_styles(stream))
        fprintf(stream, "\033[%sm%s\033[0m", codes[style], bp_buffer_text(&escaped));
    else
        fputs(bp_buffer_text(&escaped), stream);
    bp_buffer_fini(&escaped);
    return used;
}

void text_print(FILE *stream, text_style style, const char *text)
{
    print_clipped(stream, style, text, SIZE_MAX);
}

void text_printf(FILE *stream, text_style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_arguments(format, arguments);
    va_end(arguments);
    text_print(stream, style, text);
    bp_free(NULL, text);
}

void table_put(text_table *table, const char *text)
{
    *bp_array_push(&table->cells) = bp_copy_string(NULL, text);
}

void table_printf(text_table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    *bp_array_push(&table->cells) = format_arguments(format, arguments);
    va_end(arguments);
}

typedef struct {
    size_t widths[TABLE_MAX_COLUMNS];
    size_t room; /* for the name and the remark */
} table_layout;

static table_layout lay_out(const text_table *table, size_t terminal_width)
{
    table_layout layout = {.room = SIZE_MAX};
    size_t numbers_width = GAP;
    for (size_t column = 0; column < table->column_count; column++) {
        if (!table->titles[column])
            continue;
        size_t *width = &layout.widths[column];
        *width = display_width(table->titles[column]);
        for (size_t cell = column; cell < table->cells.count; cell += table->column_count)
            if (display_width(table->cells.items[cell]) > *width)
                *width = display_width(table->cells.items[cell]);
        numbers_width += column + 2 < table->column_count ? *width + GAP : 0;
    }
    if (terminal_width > 0)
        layout.room = terminal_width > numbers_width + NARROWEST_NAME
                          ? terminal_width - numbers_width
                          : NARROWEST_NAME;
    return layout;
}

static void print_row(const text_table *table, const table_layout *layout, const char *const *cells,
                      text_style style, FILE *stream)
{
    size_t name = table->column_count - 2;
    for (size_t column = 0; column < name; column++) {
        if (!table->titles[column])
            continue;
        fprintf(stream, "%*s", (int)(GAP + layout->widths[column] - display_width(cells[column])),
                "");
        text_print(stream, style, cells[column]);
    }
    fprintf(stream, "%*s", GAP, "");
    size_t used = print_clipped(stream, style, cells[name], layout->room);
    const char *remark = cells[name + 1];
    size_t aligned = MIN(layout->widths[name], WIDEST_ALIGNED_NAME);
    if (remark && remark[0]) {
        size_t needed = GAP + display_width(remark);
        size_t start = aligned > used && aligned + needed <= layout->room ? aligned : used;
        if (start + needed <= layout->room) {
            fprintf(stream, "%*s", (int)(start - used + GAP), "");
            text_print(stream, style == STYLE_PLAIN ? STYLE_FAINT : style, remark);
        }
    }
    fputc('\n', stream);
}

void table_print(text_table *table, FILE *stream)
{
    table_layout layout = lay_out(table, table->is_unclipped ? 0 : display_columns(stream));
    print_row(table, &layout, table->titles, STYLE_BOLD, stream);
    for (size_t cell = 0; cell < table->cells.count; cell += table->column_count)
        print_row(table, &layout, (const char *const *)&table->cells.items[cell], STYLE_PLAIN,
                  stream);
    for (size_t cell = 0; cell < table->cells.count; cell++)
        bp_free(NULL, table->cells.items[cell]);
    bp_array_fini(&table->cells);
}
