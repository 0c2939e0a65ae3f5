/* Where each thread and suspended task of some processes was at the end of a short trace. */
#ifndef SERVER_REPORT_MOMENT_H
#define SERVER_REPORT_MOMENT_H

#include <stdio.h>

#include "server/profile/store.h"

typedef struct report_moment report_moment;

/* One for each process. */
typedef BP_ARRAY(report_moment) report_moments;

/* The store must keep a history. The texts are copied. */
int moments_add(report_moments *all, uint64_t pid, const char *runtime, const char *command,
                profile_store *store, bp_error *error);
void moments_fini(report_moments *all);

/* By pid. In text, tasks with equal stacks are listed together. */
void moments_write(FILE *stream, report_moments *all, bool as_json);

#endif
