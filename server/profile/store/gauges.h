/* Series of readings: our providers' gauges, and .NET's meters and event counters. A zeroed table
 * is empty. */
#ifndef SERVER_PROFILE_STORE_GAUGES_H
#define SERVER_PROFILE_STORE_GAUGES_H

#include "schema/meter_events.h"
#include "server/profile/store.h"
#include "server/profile/store/scope.h"
#include "server/support/spool.h"

typedef struct {
    profile_gauge series; /* with times since the trace's start */
    uint32_t process;
} traced_gauge;

typedef struct {
    bp_intern keys; /* numbers the gauges */
    BP_ARRAY(traced_gauge) gauges;
    bp_buffer key;
    bool keeps_history;
    spool history;
} gauge_table;

void gauges_fini(gauge_table *table);

/* Whose a reading is. Only a merge has a series, or another pid than the process's. */
typedef struct {
    uint64_t pid;
    uint64_t series;
} gauge_owner;

void gauges_add(gauge_table *table, const traced_process *process, gauge_owner owner,
                uint64_t time_ns, const bp_reading *reading);

/* Calls back for the readings in the scope. False if the history could not be read. */
bool gauges_replay(const gauge_table *table, const query_scope *scope,
                   trace_reading_handler *on_reading, void *user);

/* Adds those with a reading in the scope to `result`. */
void gauges_select(const gauge_table *table, const query_scope *scope, profile *result);

#endif
