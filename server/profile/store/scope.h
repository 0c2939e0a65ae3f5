/* A selection, worked out against the processes, threads and tasks of one store. */
#ifndef SERVER_PROFILE_STORE_SCOPE_H
#define SERVER_PROFILE_STORE_SCOPE_H

#include "server/profile/selection.h"
#include "server/profile/store/process.h"

/* It knows nothing of what the store gained after it was made. A zeroed one selects nothing. */
typedef struct {
    uint64_t from_ns;
    uint64_t until_ns; /* UINT64_MAX is the end */
    bool needs_history;
    BP_ARRAY(bool) processes;
    size_t process_count; /* of those that are selected */
    uint64_t pid;         /* that it asks for, or 0; a merged trace has pids beside its processes */
    profile_indexes threads; /* the profile's for each of the store's, or PROFILE_NONE */
    BP_ARRAY(bool) tasks;    /* from 0 on; empty unless it narrows by task */
} query_scope;

/* Adds the threads that it selects to `result`. */
void scope_init(query_scope *scope, const process_table *table, const profile_selection *selection,
                profile *result);
void scope_fini(query_scope *scope);

/* Whether it selects what an earlier one did, of all that the store had then. */
bool scope_extends(const query_scope *scope, const query_scope *earlier);

static inline bool scope_has_range(const query_scope *scope)
{
    return scope->from_ns > 0 || scope->until_ns < UINT64_MAX;
}

static inline bool scope_has_time(const query_scope *scope, uint64_t time_ns)
{
    return time_ns >= scope->from_ns && time_ns < scope->until_ns;
}

static inline bool scope_has_task(const query_scope *scope, uint64_t task)
{
    return scope->tasks.count == 0 || (task < scope->tasks.count && scope->tasks.items[task]);
}

#endif
