/* Each of these exports a trace, has a real reader load the export, and asserts that the reader's
 * self and total figure for every function are those of `blockpipe report`. */
#ifndef TESTS_EXPORT_READERS_H
#define TESTS_EXPORT_READERS_H

void require_readers(void);

void assert_pprof_agrees(const char *trace_path);

/* Its own format, Chrome's and folded stacks. */
void assert_speedscope_agrees(const char *trace_path);

#endif
