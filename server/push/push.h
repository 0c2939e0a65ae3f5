/* Sends profiles to Grafana Pyroscope's /ingest route, in the background. */
#ifndef SERVER_PUSH_PUSH_H
#define SERVER_PUSH_PUSH_H

#include "server/push/queue.h"
#include "server/push/series.h"

typedef struct pusher pusher;

int push_create(const push_options *options, pusher **created, bp_error *error);

/* Queues each measure and the counts of one interval, split to fit Pyroscope's limits. */
void push_profile(pusher *self, const profile *interval);

/* These are the queue's functions of the same names. Finishing frees the pusher. */
bool push_take_problem(pusher *self, bp_error *problem);
push_totals push_finish(pusher *self, uint64_t patience_ns);

#endif
