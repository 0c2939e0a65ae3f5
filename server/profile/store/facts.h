/* What holds for a trace as a whole. Zeroed, it knows nothing yet. */
#ifndef SERVER_PROFILE_STORE_FACTS_H
#define SERVER_PROFILE_STORE_FACTS_H

#include "schema/event_stream.h"
#include "server/profile/store/scope.h"

typedef struct {
    uint64_t end_ns; /* of the latest event */
    uint64_t interval_ns;
    profile_counts counts;
    bool sampled;
    bool cpu_clock;
    bool filtered; /* a session counts only what its filters match */
    bool machine_wide;
    bool has_pauses;
    bool has_heap;
    char *filters; /* these four may be NULL */
    char *notice;
    char *cut_reason; /* as the provider gave it */
    char *damage;     /* why the reading stopped */
    trace_losses losses;
    bool in_rundown; /* the latest event was of a list of names that has not ended */
    uint64_t lost_before_rundown;
} trace_facts;

void facts_fini(trace_facts *facts);

void facts_on_process_info(traced_process *process, const bp_reader_event *event);
void facts_on_session(trace_facts *facts, traced_process *process, const Bp__Session *session);
void facts_on_end(trace_facts *facts, const Bp__End *end);

/* Gives `result` those of the scope. */
void facts_select(const trace_facts *facts, const bp_event_stream *stream,
                  const process_table *table, const query_scope *scope, profile *result);

#endif
