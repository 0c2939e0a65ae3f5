/* Prints one source file with counts and time beside its lines. */
#ifndef SERVER_REPORT_LISTING_H
#define SERVER_REPORT_LISTING_H

#include <stdio.h>

#include "server/report/line_totals.h"
#include "server/support/source.h"

#define NEVER_RAN "#####"

/* One version of one source file. */
typedef struct {
    const char *path;
    uint64_t hash;
    uint32_t number;
    bool wanted;
    bool whole; /* the file was asked for, rather than some of its functions */
    uint64_t self_value;
    uint64_t executions;
    profile_indexes functions; /* those to show */
} annotated_file;

/* `text` is empty if the source is missing. `remark` ends the heading. */
void listing_print(FILE *stream, const profile *source, const annotated_file *file,
                   const report_lines *lines, const source_file *text, const char *remark);

#endif
