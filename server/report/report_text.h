/* A profile as the text of `blockpipe report`. */
#ifndef SERVER_REPORT_REPORT_TEXT_H
#define SERVER_REPORT_REPORT_TEXT_H

#include "server/report/ranking.h"
#include "server/support/table.h"

/* What was recorded, and what is missing from it. */
void report_print_summary(FILE *stream, const profile *source);

/* Functions, tags, blocks, inlining sites, threads and gauges, with at most `top` functions and
 * about half as many of the others. */
void report_print_tables(FILE *stream, const profile *source, ranking_order order, size_t top);

/* Puts two cells, a share and a value, which are empty for 0. */
void report_put_value_cells(text_table *table, measure_id measure, uint64_t value, uint64_t whole);

/* Prints a table that has rows, after an empty line, and says how many it leaves out. */
void report_print_section(FILE *stream, text_table *table, size_t rows_in_all, const char *noun);

/* Puts a row's last two cells: the function's name, and its module with the line unless that is
 * 0. `note` is appended. */
void report_put_function_cells(text_table *table, const profile *source, uint32_t function,
                               uint32_t line, const char *note);

#endif
