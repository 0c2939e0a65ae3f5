/* How often each line of a file began to run, from all the functions that share the file. */
#ifndef SERVER_COVERAGE_FILE_LINES_H
#define SERVER_COVERAGE_FILE_LINES_H

#include "server/coverage/branches.h"

/* Fills `lines`, which starts empty, by rising line. Where functions share a line, it has the
 * largest of their counts. */
void file_lines_count(profile_line_counts *lines, const profile *source,
                      const placed_function *functions, size_t count);

#endif
