/* Cuts Python's text into logical lines. It knows strings, comments and brackets, and no grammar.
 */
#ifndef SERVER_COVERAGE_PYTHON_SCAN_H
#define SERVER_COVERAGE_PYTHON_SCAN_H

#include <stdbool.h>

#include "server/support/source.h"

typedef struct {
    uint32_t first, last; /* physical lines */
    uint32_t indent;
    const char *text; /* from its first word on, in the source's own memory */
    bool opens_suite; /* it ends in a colon */
    bool is_string;   /* it holds nothing but plain strings and brackets */
} logical_line;

typedef BP_ARRAY(logical_line) logical_lines;

void python_scan(logical_lines *found, const source_file *text);

#endif
