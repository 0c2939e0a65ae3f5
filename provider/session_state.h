/* A session's data, as a part for each job. state.h says which locks guard it. */
#ifndef PROVIDER_SESSION_STATE_H
#define PROVIDER_SESSION_STATE_H

#include "provider/list.h"
#include "provider/platform.h"
#include "provider/request.h"
#include "schema/event_writer.h"

#define BP_GAUGES 4

typedef struct bp_session bp_session;

/* What a session has yet to tell its reader. */
typedef struct {
    uint64_t torn_samples;
    uint64_t frame_marks;
    uint64_t amounts;
    uint64_t stopped_ns;
    uint32_t told_children;
} bp_losses;

typedef enum {
    BP_SESSION_PREPARING, /* takes its baseline before probes come on */
    BP_SESSION_SWITCHING, /* waits for the VMs */
    BP_SESSION_ALIGNING,  /* takes its baseline after VMs have refreshed their counters */
    BP_SESSION_RUNNING,
    BP_SESSION_STOPPING, /* waits for the VMs */
    BP_SESSION_SETTLING, /* writes its last snapshot */
    BP_SESSION_COVERING, /* writes the samples of threads that are still blocked */
    BP_SESSION_RUNDOWN,
    BP_SESSION_CLOSING /* all is encoded, and waits for the reader */
} bp_session_state;

typedef enum { BP_SCAN_IDLE, BP_SCAN_AWAITS_VMS, BP_SCAN_RUNNING, BP_SCAN_WRITING } bp_scan_state;

typedef enum {
    BP_PLACE_EARLY_EXIT,
    BP_PLACE_LATE_ENTRY,
    BP_PLACE_UNFINISHED,
    BP_PLACE_KINDS
} bp_place_kind;

/* How often frames left or entered blocks midway, by function and offset. */
typedef struct {
    bp_intern places;
    BP_ARRAY(Bp__EarlyExit) exits;
} bp_exit_table;

typedef struct {
    uint64_t question;      /* that asked the VMs for it; 0 unless a heap snapshot is open */
    uint64_t last_span;     /* the queue's added_count when they had answered */
    size_t walks;           /* that have ended */
    uint32_t next_index[3]; /* of the events of nodes, edges and dependent handles */
    bool is_taken;          /* or being taken */
    bool is_announced;
    bool is_full; /* the reader is too far behind, so pieces are dropped */
    bool is_cut;  /* a walk met a limit */
} bp_heap_progress;

/* Where a session's bytes go: a stream, or else a file. output.c keeps it. */
typedef struct {
    bp_stream *stream;
    bp_file *file;
    bool has_replied;
    bool is_finishing;
    bool is_closed;
    int status;  /* why the output failed */
    int *result; /* gets the status when the session is freed */
} bp_outlet;

/* What its reader knows of the code. catalog.c keeps it. */
typedef struct {
    bp_buffer records;      /* packed, and not yet an event */
    size_t records_written; /* bytes of them that have gone out as pieces */
    bp_map shadows;         /* by page id */
    bp_map modules;
    uint64_t last_shadowed_page;
    uint64_t next_counter;
} bp_told;

/* Its walks over all pages, for a baseline, a snapshot or the rundown. snapshot.c keeps it. */
typedef struct {
    size_t burst_bytes; /* of the last snapshot, which samples need not give way to */
    uint64_t due_ns;
    uint64_t next_page;
    uint64_t last_page; /* later ones wait for the next, so that it cannot be outrun */
    bool has_baseline;
    bool lacks_first_counts; /* a VM may yet add some that belong into the baseline */
    bool is_last;
    bool is_urgent; /* it does not wait for the reader */
    bp_scan_state state;
    uint64_t epoch;
    uint64_t settled_epoch; /* it has the last counts of all that was released by then */
    bp_counter_changes changes;
    bp_counter_changes arm_changes;
    BP_ARRAY(uint64_t) approximate;
    bp_exit_table new_exits[BP_PLACE_KINDS];
    bp_exit_table scanned_exits[BP_PLACE_KINDS];
    uint64_t totals[BP_COUNTS_BLOCKS + 1]; /* of all calls and of all blocks */
} bp_scan;

/* How far its samples have got, and what was lost. timeline.c keeps it. */
typedef struct {
    uint64_t covered_ns; /* up to here, blocked threads have their samples */
    bp_map threads;
    uint64_t lost;
    uint64_t unreported_losses; /* of events of any kind */
    bp_losses losses;
} bp_sample_progress;

/* What its reader knows of memory and tasks. observation_writer.c and the heap's files keep it. */
typedef struct {
    bp_map live_blocks; /* by address */
    bp_map task_names;  /* their hashes, by id */
    bp_heap_progress heap;
} bp_observed;

/* Its gauges, which gauges.c publishes. */
typedef struct {
    uint64_t due_ns;
    uint64_t published[BP_GAUGES];
} bp_gauge_progress;

/* How it ends. session.c keeps it. */
typedef struct {
    uint64_t question;
    bool is_wanted;
    bool is_hurried; /* it waits for no VM */
    bool asked_vms;
    bool lacks_last_counts;
    uint64_t last_span; /* the queue's added_count when the VMs had answered the stop */
} bp_stop;

struct bp_session {
    bp_link link;
    bp_provider *provider;
    uint64_t id;
    bp_request request;
    bp_session_state state;
    uint64_t question; /* the one that it waits for */
    uint64_t start_question;
    uint64_t start_ns; /* by the host's clock, as all timestamps */
    uint64_t stop_ns;
    uint64_t opened_epoch;
    uint64_t last_inherited_id; /* of the functions that it leaves to the parent's session, or 0 */
    uint64_t last_sent_id;      /* of those that a forked child may leave to this one, or 0 */
    const char *cut_reason;
    bp_writer writer;
    uint64_t began_at_ns; /* by the system's clock, as all deadlines */
    uint64_t flush_at_ns;
    void *extension_state;

    bp_outlet outlet;
    bp_told told;
    bp_scan scan;
    bp_sample_progress samples;
    bp_observed observed;
    bp_gauge_progress gauges;
    bp_stop stop;
};

/* A session passes through its states in their order. Only these rely on that. */

static inline bool bp_session_has_begun(const bp_session *session)
{
    return session->state >= BP_SESSION_RUNNING;
}

static inline bool bp_session_has_stopped(const bp_session *session)
{
    return session->state > BP_SESSION_RUNNING;
}

static inline bool bp_session_awaits_counts(const bp_session *session)
{
    return session->state < BP_SESSION_COVERING;
}

static inline bool bp_session_takes_samples(const bp_session *session)
{
    return bp_session_has_begun(session) && session->state <= BP_SESSION_COVERING;
}

static inline bool bp_session_can_write(const bp_session *session)
{
    return session->state != BP_SESSION_CLOSING;
}

static inline bool bp_scan_is_under_way(const bp_scan *scan)
{
    return scan->state == BP_SCAN_RUNNING || scan->state == BP_SCAN_WRITING;
}

#endif
