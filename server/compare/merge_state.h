/* What the steps of a merge share. */
#ifndef SERVER_COMPARE_MERGE_STATE_H
#define SERVER_COMPARE_MERGE_STATE_H

#include <stdio.h>

#include "schema/event_writer.h"
#include "server/compare/merge_request.h"
#include "server/profile/budget.h"
#include "server/profile/catalog.h"

/* An input, and where its parts are in the merged profile. */
typedef struct {
    merge_input input;
    const profile *source;
    uint64_t fingerprint;
    profile_indexes modules;
    profile_indexes types;
    profile_indexes functions; /* PROFILE_NONE for the one that stands for unresolved frames */
} merge_run;

typedef struct {
    const merge_request *request;
    BP_ARRAY(merge_run) runs;
    catalog catalog; /* the merged modules, types and functions, with their counts */
    profile *merged;

    bp_writer writer;
    FILE *stream;
    work_budget budget; /* for the stacks and samples */
    uint64_t now_ticks;
    BP_ARRAY(uint64_t) addresses; /* by merged function */
    uint32_t truncated;           /* the functions that stand for missing frames, or PROFILE_NONE */
    uint32_t no_stack;
    uint64_t thread_count;
} merge_state;

/* merge_functions.c: fills the catalog, without counts, and the runs' indexes. */
void merge_functions(merge_state *state);

/* merge_counts.c */
void merge_add_counts(merge_state *state, const merge_run *run);

/* merge_versions.c: warns of functions and modules that had to be kept apart. */
void merge_report_versions(const merge_state *state);

/* merge_records.c: these describe the catalog, and write its counts. */
void merge_write_descriptions(merge_state *state);
uint64_t merge_counters_of(const profile_function *function);
void merge_write_counts(merge_state *state);

/* merge_samples.c: adds the functions for missing frames; writes a run and moves the time on. */
void merge_add_placeholders(merge_state *state);
int merge_write_run(merge_state *state, const merge_run *run, bp_error *error);

/* Times the weight, rounded; it stops at the largest number rather than wrap. */
uint64_t merge_scale(uint64_t value, double weight);
uint64_t merge_sum(uint64_t left, uint64_t right);

/* Moves the writer's finished blocks to the stream. */
void merge_drain(merge_state *state);

#endif
