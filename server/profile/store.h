/* The store takes the bytes of a trace as they arrive, be it from a file or a socket, and answers
 * queries at any time. Use one from one thread at a time. */
#ifndef SERVER_PROFILE_STORE_H
#define SERVER_PROFILE_STORE_H

#include "base/error.h"
#include "server/profile/profile.h"
#include "server/profile/selection.h"

typedef struct profile_store profile_store;

/* A store adds everything up, so its size follows what is distinct in a trace. With a history it
 * also notes when each thing happened, in scratch files: replays need that, and some selections. */
profile_store *profile_store_create(bool keeps_history);
void profile_store_destroy(profile_store *store);

static inline bool profile_selection_needs_history(const profile_selection *selection)
{
    return selection->from_ns || selection->until_ns || selection->task || selection->process;
}

/* For a store with a history that lives long: its memory then follows the code that is loaded. Of
 * the functions that are gone it keeps the busiest, and adds up the others as "[unloaded]". */
void profile_store_forget_gone(profile_store *store);

/* For a trace that goes on from another, as rotated ones do: takes over the objects that are still
 * alive, so that the live measures stay whole. Call it before any feeding. */
void profile_store_inherit(profile_store *store, profile_store *earlier);

/* Takes the stream's next bytes, split anywhere. After a failure, which names the byte offset,
 * the store keeps what came before the damage and ignores further bytes. */
int profile_store_feed(profile_store *store, const void *bytes, size_t size, bp_error *error);

/* If the input is compressed: its size so far, which is what the store's limits follow. */
void profile_store_set_packed_bytes(profile_store *store, uint64_t bytes);

/* No more bytes will come. `cut_reason` is NULL, or says why the rest could not be had. */
void profile_store_end(profile_store *store, const char *cut_reason);

typedef struct {
    bool started;     /* the header has arrived, so a profile can be had */
    bool ended;       /* the end marker has arrived */
    bool has_surplus; /* bytes came after that */
    uint64_t samples;
} profile_progress;

profile_progress profile_store_progress(const profile_store *store);

/* Gives the profile so far, which the caller owns. `selection` may be NULL. */
profile *profile_store_query(profile_store *store, const profile_selection *selection);

/* A last query, which destroys the store and so need not copy its functions. */
profile *profile_store_finish(profile_store *store, const profile_selection *selection);

/* ---- Replays go through what the latest query selected, and need a history ---- */

typedef struct {
    uint32_t stack; /* among those of its measure, which gives the thread */
    uint64_t coroutine;
    uint64_t time_ns;   /* since the profile's start */
    uint64_t weight_ns; /* or the value of another measure */
    measure_id measure;
    uint64_t samples;      /* 0 for time in which a runtime takes none */
    const char *task_name; /* or NULL */
} trace_sample;

typedef void trace_sample_handler(void *user, const trace_sample *sample);

/* Calls back for the samples of time, or with `amounts` for those of every other measure that is
 * not a level. Those of one thread come in time order, and they add up to the profile's. */
int profile_store_replay(profile_store *store, bool amounts, trace_sample_handler *on_sample,
                         void *user, bp_error *error);

/* `task_name` may be NULL. */
typedef void trace_span_handler(void *user, const profile_span *span, const char *task_name);

/* Calls back for every marked frame, or every pause. A profile keeps only the longest. */
int profile_store_replay_spans(profile_store *store, bool pauses, trace_span_handler *on_span,
                               void *user, bp_error *error);

typedef struct {
    uint64_t from_ns; /* since the profile's start */
    uint64_t until_ns;
    uint32_t label; /* among the profile's, or PROFILE_NONE */
    const profile_change *changes;
    size_t change_count;
    uint64_t early_ns; /* how long before the trace it began, as a rotated file's first may */
    uint64_t pid;
} trace_snapshot;

typedef void trace_snapshot_handler(void *user, const trace_snapshot *snapshot);

/* Calls back for each snapshot of counts. .NET's own counts come in none. */
int profile_store_replay_counts(profile_store *store, trace_snapshot_handler *on_snapshot,
                                void *user, bp_error *error);

/* The gauge's figures are of the whole trace. */
typedef void trace_reading_handler(void *user, const profile_gauge *gauge, profile_reading reading);

/* Calls back for every reading of every gauge. */
int profile_store_replay_readings(profile_store *store, trace_reading_handler *on_reading,
                                  void *user, bp_error *error);

#endif
