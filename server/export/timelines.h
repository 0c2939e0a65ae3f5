/* Sorts a trace's samples by thread, keeping their order in time. All but a small piece for each
 * thread waits in a temporary file, so memory does not grow with the length of the trace. */
#ifndef SERVER_EXPORT_TIMELINES_H
#define SERVER_EXPORT_TIMELINES_H

#include "server/export/exporter.h"

typedef struct timelines timelines;

/* Without a trace to replay, or of another measure than time, a thread's distinct stacks stand in
 * for its samples. Fails if it would cost too much to write the stack of every run. */
int timelines_create(const export_request *request, timelines **created, bp_error *error);
void timelines_destroy(timelines *self);

/* The tasks that a program has named have timelines too, with their part of the threads' samples.
 * These are numbered after the threads. */
uint32_t timelines_count(const timelines *self);
const char *timelines_task_name(const timelines *self, uint32_t number);
uint64_t timelines_total(const timelines *self, uint32_t number);

/* Calls back for each run of samples with one stack. Runs that took no time are left out. */
int timelines_visit(timelines *self, uint32_t number,
                    void (*on_run)(void *user, uint32_t stack, uint64_t ns), void *user,
                    bp_error *error);

#endif
