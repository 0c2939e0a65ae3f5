/* The processes of a trace, with their threads and tasks. */
#ifndef SERVER_PROFILE_STORE_PROCESS_H
#define SERVER_PROFILE_STORE_PROCESS_H

#include "base/intern.h"
#include "server/profile/store/code_map.h"
#include "server/profile/store/collections.h"

#define UNNAMED_TASK "Task-" /* and a number: how asyncio names them */

/* The ids in events mean something only within their process. Maps give indexes. */
typedef struct {
    uint32_t index;
    uint64_t pid;
    char *command; /* these two are NULL until they are known */
    char *runtime;
    bool is_heard; /* the trace has an event of it */
    bool exited;
    bool is_ours;        /* one of our providers wrote its events, whether or not it has records */
    bool covered;        /* as its session says */
    bool has_odd_counts; /* of a mode that a later release added */
    bool samples_allocations; /* so .NET's older event for them is not needed */
    bool tells_survivors;     /* of its collections */
    uint64_t counted_from_ns; /* where the time that its latest snapshot covers begins */
    uint64_t counted_ns;      /* when its latest snapshot was taken */

    address_space space;
    bp_map threads;
    bp_map tasks;
    bp_map task_tags;     /* of those that have a name and are not gone */
    bp_map live_objects;  /* by address; the values are pointers that it owns */
    bp_map held_payloads; /* the same, by a number that a held event has */
    garbage_collections collections;
    bp_map modules; /* these four from standard events */
    bp_map mappings;
    bp_map types;
    bp_map chunks;
    bp_map record_modules; /* the rest from records */
    bp_map record_types;
    bp_map record_functions;
    range_tree counters;
} traced_process;

typedef struct {
    uint64_t id;
    uint64_t pid; /* its process's, unless a merge says otherwise */
    traced_process *process;
    char *name; /* or NULL */
    bool is_sampled;
} traced_thread;

typedef struct {
    uint64_t id;
    uint32_t name;                   /* in `task_names`, or PROFILE_NONE */
    uint64_t running_ns, waiting_ns; /* see tasks.c */
} traced_task;

/* A zeroed table is empty. */
typedef struct {
    BP_ARRAY(traced_process *) processes;
    bp_map latest_by_pid;
    BP_ARRAY(traced_thread) threads;
    bool numbers_tasks;          /* only a history tells them apart; otherwise every task is 0 */
    BP_ARRAY(traced_task) tasks; /* numbered from 1, since 0 is no task */
    bp_intern task_names;
} process_table;

void process_table_fini(process_table *table);

/* These add what is not there yet. With `anew` the pid was used again, by another process. */
traced_process *process_table_process(process_table *table, uint64_t pid, bool anew);
uint32_t process_table_thread(process_table *table, traced_process *process, uint64_t id);
uint32_t process_table_task(process_table *table, traced_process *process, uint64_t id);

/* An id that gets another name is another task from then on. */
void process_table_name_task(process_table *table, traced_process *process, uint64_t id,
                             const char *name);

/* Whether it is a name that asyncio made up. */
bool task_is_unnamed(const char *name);

/* NULL if it has none. It holds until a task is named. */
const char *process_table_task_name(const process_table *table, uint32_t task);

static inline uint32_t index_for_id(const bp_map *ids, uint64_t id)
{
    const uint64_t *index = bp_map_find(ids, id);
    return index ? (uint32_t)*index : PROFILE_NONE;
}

#endif
