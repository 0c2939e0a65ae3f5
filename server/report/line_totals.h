/* Counts and time by source line. */
#ifndef SERVER_REPORT_LINE_TOTALS_H
#define SERVER_REPORT_LINE_TOTALS_H

#include "base/map.h"
#include "server/profile/profile.h"

typedef struct {
    uint32_t line;
    bool counted; /* it holds code whose blocks were counted, so a count of 0 means never run */
    uint64_t count;
    bool under_way; /* these two as in profile_line_count; such a line is not `counted` */
    bool earlier;
    profile_sum self; /* includes the native functions that the line called */
    profile_sum total;
    uint64_t latest_stack; /* that added to the total, from 1 */
} report_line;

typedef BP_ARRAY(report_line) report_lines;

/* Fills `files[file]`, by rising line, from the functions for which `function_files` gives that
 * number; PROFILE_NONE leaves a function out. The lists start empty. Where functions share a line,
 * it has the largest of their counts. */
void report_line_totals_by_file(const profile *source, const uint32_t *function_files,
                                report_lines *files, size_t file_count);

/* Where the sums of a location go. */
typedef struct {
    uint32_t file;
    uint32_t index; /* in that file's list, or PROFILE_NONE */
    bool is_known;
    bool is_native;
} line_place;

/* The same, for stacks that are not the profile's own. Set the first three members, and leave the
 * rest zero. */
typedef struct {
    const profile *source;
    const uint32_t *function_files;
    report_lines *files;
    bp_map places; /* file and line to the index in that file's list */
    line_place *location_places;
    uint64_t stack_count;
} line_table;

void line_table_add_stack(line_table *table, const profile_stack *stack);
/* Adds what stacks gave those lines, without their counts. */
void line_table_add_sums(line_table *table, uint32_t file, const report_lines *earlier);
void line_table_finish(line_table *table, size_t file_count);

#endif
