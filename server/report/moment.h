/* Where each thread and suspended task of a process was at the end of a short trace. */
#ifndef SERVER_REPORT_MOMENT_H
#define SERVER_REPORT_MOMENT_H

#include "server/profile/store.h"
#include "server/support/json.h"

typedef struct {
    const profile_stack *stack;
    uint64_t task;   /* the coroutine that it is of, or 0 */
    char *task_name; /* or NULL */
    bool is_suspended;
    uint64_t until_ns;
} moment_stack;

typedef struct {
    profile *source;
    BP_ARRAY(moment_stack) stacks; /* the threads, running ones first, and then the tasks */
} report_moment;

/* The store must keep a history. The moment needs moment_fini() also after a failure. */
int moment_init(report_moment *moment, profile_store *store, bp_error *error);
void moment_fini(report_moment *moment);

/* Tasks with equal stacks are listed together. */
void moment_write_text(FILE *stream, const report_moment *moment);

/* Writes the members "threads" and "tasks". */
void moment_put_json(json_writer *json, const report_moment *moment);

#endif
