/* The counts of snapshots: added up in the catalog's functions and, in a history, each snapshot by
 * itself with the time that it covers. Set the first member, and leave the rest zero. */
#ifndef SERVER_PROFILE_STORE_COUNTS_H
#define SERVER_PROFILE_STORE_COUNTS_H

#include "server/profile/store/descriptions.h"
#include "server/profile/store/scope.h"

typedef struct {
    description_table *descriptions;
    bool has_snapshot;
    bool has_merged_pids;
    uint64_t latest_ns;               /* when the latest was taken */
    BP_ARRAY(profile_change) changes; /* of the snapshot in hand */
    bool keeps_history;
    spool history;
} count_table;

void counts_fini(count_table *table);

/* `taken` has the time that it covers. Gives NULL, or what is wrong with it. */
const char *counts_add(count_table *table, const traced_process *process,
                       const Bp__Snapshot *snapshot, trace_snapshot taken);

/* Whether the scope names a process by which the counts cannot be narrowed. */
bool counts_lack_process(const count_table *table, const query_scope *scope);

/* Calls back for the snapshots that lie wholly in the scope, with times since its start. Nobody
 * knows when within a snapshot a count fell, so one that crosses an edge is left out. */
bool counts_replay(const count_table *table, const query_scope *scope,
                   trace_snapshot_handler *on_snapshot, void *user);

/* Makes the counts of a copy of the catalog those of the scope, and sets the time that they cover.
 * Tells whether any snapshot applies. */
bool counts_select(const count_table *table, const query_scope *scope, profile *result);

#endif
