/* What is asked of every runtime's allocations and heap. */
#ifndef TESTS_MEMORY_CHECKS_H
#define TESTS_MEMORY_CHECKS_H

#include "tests/support/test.h"

/* INTERPRETER with tests/memory/programs/NAME, as a command. */
const char *program(const char *interpreter, const char *name);

/* Starts a command, and waits until it prints "ready". */
test_process *start_ready(const char *command);

/* `blockpipe heap ARGUMENTS --json`, which must be complete. */
cJSON *heap_json(const char *arguments);
cJSON *find_type(const cJSON *heap, const char *name); /* NULL if absent */
uint64_t type_number(const cJSON *heap, const char *name, const char *key);

/* The fields on the way to most of a type's bytes, as "a.b.c"; an unnamed one is "?". */
const char *fields_to(const char *source, const char *type);

/* The command prints how many bytes its functions small, large and keep allocate. Each estimate
 * must be within 10%, and only the last one's alive. Gives what it printed; the trace is "known".
 */
cJSON *check_known_amounts(const char *command);

/* A line of input makes the server leak a thousand of `type`, in `remember`. That function must
 * lead the live measure, the type must be seen to grow, and `fields` must end the path to it. */
void check_planted_leak(const char *command, const char *type, const char *fields);

/* Switches allocations on and off for the process, with a heap snapshot now and then. */
void switch_often(const test_process *target, int times);

#endif
