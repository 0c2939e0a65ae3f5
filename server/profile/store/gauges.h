/* Series of readings: our providers' gauges, and .NET's meters and event counters. A zeroed table
 * is empty. */
#ifndef SERVER_PROFILE_STORE_GAUGES_H
#define SERVER_PROFILE_STORE_GAUGES_H

#include "schema/meter_events.h"
#include "server/profile/store/scope.h"

typedef struct {
    profile_gauge series; /* with times since the trace's start */
    uint32_t process;
} traced_gauge;

typedef struct {
    bp_intern keys; /* numbers the gauges */
    BP_ARRAY(traced_gauge) gauges;
    bp_buffer key;
} gauge_table;

void gauges_fini(gauge_table *table);

/* `pid` is the process's, unless a merge says otherwise. */
void gauges_add(gauge_table *table, const traced_process *process, uint64_t pid, uint64_t time_ns,
                const bp_reading *reading);

/* Adds those with a reading in the scope to `result`, whose threads must be there. */
void gauges_select(const gauge_table *table, const query_scope *scope, profile *result);

#endif
