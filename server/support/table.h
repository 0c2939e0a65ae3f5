/* Prints aligned columns of untrusted text. A table that starts zeroed, but for its titles, is
 * empty. */
#ifndef SERVER_SUPPORT_TABLE_H
#define SERVER_SUPPORT_TABLE_H

#include <stdbool.h>
#include <stdio.h>

#include "base/array.h"

#define TABLE_MAX_COLUMNS 10

typedef enum { STYLE_PLAIN, STYLE_BOLD, STYLE_FAINT, STYLE_RED, STYLE_YELLOW } text_style;

/* Prints text so that it can do nothing to a terminal, and styled only if the stream is one. */
void text_print(FILE *stream, text_style style, const char *text);
void text_printf(FILE *stream, text_style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

typedef struct {
    /* A NULL title leaves its column out; a table's cells for it are still put. Columns are
     * numbers, but for the last two: a name, cut to fit a terminal, and a remark after it. */
    const char *titles[TABLE_MAX_COLUMNS];
    size_t column_count;
    bool is_unclipped; /* long rows wrap instead */
    BP_ARRAY(char *) cells;
} text_table;

/* Adds the next cell, row by row. */
void table_put(text_table *table, const char *text);
void table_printf(text_table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Prints the table and finishes it. */
void table_print(text_table *table, FILE *stream);

#endif
