/* Branches as pairs of source lines, from the arms of functions' flow graphs. */
#ifndef SERVER_COVERAGE_BRANCHES_H
#define SERVER_COVERAGE_BRANCHES_H

#include "server/coverage/languages.h"
#include "server/profile/profile.h"

typedef struct {
    uint32_t from;
    int64_t to; /* leaving the function is the negative of the line where it is defined */
    uint64_t count;
} coverage_branch;

typedef BP_ARRAY(coverage_branch) coverage_branches;

/* A function of some file, whose lines stand `shift` further down in the file as it is now. */
typedef struct {
    const profile_function *function;
    int64_t shift;
} placed_function;

/* A line after the shift; 0 stays 0. */
uint32_t placed_line(const placed_function *placed, uint32_t line);

/* Reads the outline of the file that these functions are in. */
void branches_read_outline(outline *lines, const coverage_language *language,
                           const source_file *text, const placed_function *functions, size_t count);

/* Appends the function's, in any order and with repeats. */
void branches_add(coverage_branches *branches, const placed_function *placed, const outline *lines);

/* Sorts them, adds up repeats, and drops those of lines that have only one way to go. */
void branches_settle(coverage_branches *branches);

/* Gives the settled branches of all these functions of one file. */
void branches_find(coverage_branches *branches, const coverage_language *language,
                   const source_file *text, const placed_function *functions, size_t count);

/* How many from this one on leave the same line. */
size_t branches_of_line(const coverage_branches *branches, size_t first);

#endif
