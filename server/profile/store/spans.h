/* Spans of one kind: marked frames, or pauses. A zeroed table is empty. */
#ifndef SERVER_PROFILE_STORE_SPANS_H
#define SERVER_PROFILE_STORE_SPANS_H

#include "server/profile/store/scope.h"
#include "server/support/spool.h"

typedef struct {
    uint64_t count;
    uint64_t ns;
} span_totals;

typedef struct {
    profile_spans longest; /* with the store's threads, and times since the trace's start */
    BP_ARRAY(span_totals) thread_totals;
    uint64_t count;
    bool keeps_history;
    spool history;
} span_table;

void spans_fini(span_table *table);

/* Copies the name. `task` is the store's number for the span's. */
void spans_add(span_table *table, profile_span span, uint32_t task);

typedef void span_entry_handler(void *user, profile_span span, uint32_t task);

/* Calls back for every span in the history that starts in the scope's time and is of its tasks, as
 * it was added. False if the history could not be read. */
bool spans_replay(const span_table *table, const query_scope *scope, span_entry_handler *on_span,
                  void *user);

/* Fills `spans`, by start, with those that start in the scope, and gives their totals. */
span_totals spans_select(const span_table *table, const query_scope *scope, profile_spans *spans);

#endif
