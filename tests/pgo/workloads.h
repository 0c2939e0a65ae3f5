/* The C# programs in workloads/, and what their suites share. */
#ifndef TESTS_PGO_WORKLOADS_H
#define TESTS_PGO_WORKLOADS_H

#include "tests/support/test.h"

/* Skips the suite without blockpipe-mono, .NET or the built workloads. Each test of the case starts
 * with copies of them, Cases/ and JsonApp/, and with a cache of its own in cache/. */
TCase *workload_case(Suite *suite, const char *name);

/* Gives app.dll, which both runtimes run, and its source app.cs. */
void compile_app(const char *source);

/* Runs a program under `collect --counts blocks`, and gives the report of the trace. */
cJSON *record_blocks(const char *trace, const char *runtime, const char *command);

/* "OFFSET:COUNT" for each block, joined by spaces. */
char *block_counts(const cJSON *function);
uint64_t block_executions(const cJSON *function);

/* The function of that module and token, or NULL. */
cJSON *report_find_method(const cJSON *report, const char *module, uint64_t token);

/* Runs crossgen2 with --partial --map, and gives what it printed. The map lies beside `output`. */
char *precompile(const char *assembly, const char *profile, const char *output,
                 const char *options);

/* Runs `dotnet` with a text profile and one JIT setting, and gives what the JIT printed. */
char *jit_listing(const char *profile, const char *setting, const char *command);

size_t count_occurrences(const char *text, const char *part);

#endif
