/* The forms in which coverage is written. Failed writes show in ferror(). */
#ifndef SERVER_COVERAGE_WRITERS_H
#define SERVER_COVERAGE_WRITERS_H

#include <stdio.h>

#include "server/coverage/coverage.h"
#include "server/support/units.h"

typedef void coverage_writer(const coverage *result, FILE *stream);

coverage_writer coverage_write_table, coverage_write_json, coverage_write_html,
    coverage_write_cobertura, coverage_write_lcov, coverage_write_lcov2;

/* ---- What they share ---- */

/* "87.5%". It is 100.0% or 0.0% only if that is exact. */
units_text coverage_percent_text(coverage_totals totals);

/* The path as a person would type it. */
const char *coverage_short_path(const coverage *result, const coverage_file *file);

/* Prints text so that it stays text in XML and HTML, in an attribute too. */
void coverage_print_markup(FILE *stream, const char *text);

/* Of the branches from `*next` on, which is moved past those of earlier lines: the line's own. */
coverage_totals coverage_line_branches(const coverage_file *file, uint32_t line, size_t *next);

#endif
