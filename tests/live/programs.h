/* The programs that the tests of live sessions start. */
#ifndef TESTS_LIVE_PROGRAMS_H
#define TESTS_LIVE_PROGRAMS_H

#include "tests/support/test.h"

/* The command that runs worker.lua. */
const char *worker_command(void);

/* Starts the worker behind a prefix such as `env`, and waits until it is ready. */
test_process *start_worker(const char *prefix, const char *arguments);

/* Makes it call `work` this often, and waits for that. Each count may be used once. */
void make_worker_work(test_process *worker, unsigned count);

/* The same for the .NET program, which spends its time in CRUNCH. */
#define CRUNCH "Workload.Program.Crunch()"
void require_workload(void);
const char *workload_command(void);
test_process *start_workload(const char *prefix, const char *name);

/* Of a function in a trace, which may still be growing; 0 if it is not there. */
uint64_t figure_in(const char *trace, const char *function, const char *key);
bool is_complete(const char *trace);

/* A word that no other process on the machine has in its command. */
const char *unique_name(void);

/* The entry of `ps --json` whose command holds the text, or NULL. */
cJSON *listed_process(const char *text);

#endif
