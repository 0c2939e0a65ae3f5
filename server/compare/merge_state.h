/* What the steps of a merge share. In the output, an id is an index plus one. */
#ifndef SERVER_COMPARE_MERGE_STATE_H
#define SERVER_COMPARE_MERGE_STATE_H

#include <stdio.h>

#include "schema/event_writer.h"
#include "server/compare/merge_request.h"
#include "server/profile/budget.h"
#include "server/profile/catalog.h"

/* The output's clock leaves room before its start, for counts that began before the first input. */
#define MERGE_START_TICKS (UINT64_C(1) << 50)
#define MERGE_FIRST_TICKS (MERGE_START_TICKS + 1) /* tools ignore a sample at the very start */

/* The input in hand, and where its parts are in the merged profile. */
typedef struct {
    const merge_input *input;
    size_t number;       /* from 1 */
    size_t series;       /* the number of the first file of its rotation, or its own */
    bool goes_on;        /* in a later run, which has its live objects */
    trace_file *earlier; /* the run that goes on in this one, or NULL */
    trace_file *trace;
    const profile *source;
    profile_indexes modules;
    profile_indexes types;
    profile_indexes functions; /* PROFILE_NONE for the one that stands for unresolved frames */
    profile_indexes threads;
    uint64_t start_ticks; /* in the output */
} merge_run;

/* What there is to know of a merged function beside the function itself. */
typedef struct {
    const char *first_input; /* the name of the one that brought it */
    size_t last_run;         /* the number of the latest that had it, or was compared with it */
    uint32_t earlier_namesake;
    bool has_schema;
    bool is_replaced; /* by one with the same code and a schema */
    bool is_named;    /* by a standard event */
    uint64_t address; /* these three once it is described */
    uint64_t first_counter;
    uint64_t counter_count;
} merge_entry;

/* A map from bytes to numbers. A zeroed one is empty. */
typedef struct {
    bp_intern keys;
    BP_ARRAY(uint64_t) values;
} merge_table;

/* Adds `initial` if the key is new. The address holds until the next call. */
uint64_t *merge_table_at(merge_table *table, const void *key, size_t size, uint64_t initial);
void merge_table_fini(merge_table *table);

typedef struct {
    const merge_request *request;
    catalog catalog; /* the merged modules, types and functions, without counts */
    profile *merged;
    BP_ARRAY(merge_entry) entries; /* by merged function */
    merge_table functions;         /* by code */
    merge_table namesakes;         /* the latest of each name */
    size_t other_builds;           /* how many functions differ only in that */
    bp_map files;                  /* by content: the first module with it */
    bool told_of_moved_file;
    uint32_t truncated; /* the functions that stand for missing frames, or PROFILE_NONE */
    uint32_t no_stack;

    bp_writer writer;
    FILE *stream;
    work_budget budget; /* for the stacks and samples */
    struct {
        size_t modules, types, functions;
        uint64_t next_address, next_counter;
        merge_table tasks; /* of the run in hand */
        bp_map task_names; /* by their ids in the output: the latest, which the run's store owns */
        uint64_t task_count;
        merge_table threads; /* what tells them apart; the values are the ticks of their ends */
        merge_table gauge_series; /* by those of the run and of its gauge */
        merge_table sites;        /* their first counters */
    } described;
} merge_state;

/* An input among the others. */
typedef struct {
    const merge_input *input;
    uint64_t start_unix_ns;
    uint64_t pid;
    uint64_t checksum; /* for runs that began together with one pid, as containers' do */
    /* The files of a rotation share their threads and their live objects. */
    uint64_t until_unix_ns;
    size_t series;    /* as in a run */
    size_t continues; /* the number of the run, or 0 */
    bool is_continued;
    bool has_live_objects;
    trace_file *kept;
} merge_place;

typedef BP_ARRAY(merge_place) merge_places;

/* merge_order.c: leaves out, with a warning, a file that ends before its trace begins, unless all
 * do. */
void merge_order(const merge_request *request, merge_places *places);

/* merge_functions.c: adds to the catalog what is new in the run, and fills the run's indexes. */
void merge_map_functions(merge_state *state, merge_run *run);
uint32_t merge_add_function(merge_state *state, const profile_function *function, uint32_t module);

/* merge_versions.c: warns of functions and modules that had to be kept apart. */
void merge_report_versions(merge_state *state, const merge_run *run);

/* merge_records.c: describes what is new in the catalog; a place where a function was inlined,
 * whose first counter it gives; and a function to stock tools, whose address it gives. */
void merge_describe_news(merge_state *state);
uint64_t merge_describe_site(merge_state *state, uint32_t function, uint32_t caller,
                             uint32_t offset);
uint64_t merge_name_function(merge_state *state, uint32_t function);

static inline uint64_t merge_thread_id(const merge_run *run, uint32_t thread)
{
    return (uint64_t)run->threads.items[thread] + 1;
}

/* merge_samples.c: writes the run's threads and every measure, and gives the ticks of its end. */
void merge_add_placeholders(merge_state *state, const profile *source);
int merge_write_samples(merge_state *state, merge_run *run, uint64_t *end_ticks, bp_error *error);

/* The id in the output of one of the run's tasks. Call it just before writing what refers to it,
 * with the name that a replay gave: an id that is used again is described again. */
uint64_t merge_task(merge_state *state, const merge_run *run, uint32_t thread, uint64_t task,
                    const char *name);

/* merge_events.c: writes its marked frames, pauses, gauges and losses. */
int merge_write_events(merge_state *state, const merge_run *run, bp_error *error);

/* merge_counts.c */
int merge_write_counts(merge_state *state, const merge_run *run, bp_error *error);

/* Times the weight, rounded; it stops at the largest number rather than wrap. */
uint64_t merge_scale(uint64_t value, double weight);

/* Where a time since the run's start lies in the output. */
uint64_t merge_ticks_at(const merge_run *run, uint64_t ns);

/* Moves the writer's finished blocks to the stream. */
void merge_drain(merge_state *state);

/* `record` needs only its members set. */
void merge_write_record(merge_state *state, uint64_t ticks, Bp__Record record);

#endif
