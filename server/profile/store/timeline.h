/* Puts samples and other events into time order, and weighs the samples.
 *
 * A stream is in order only within each capture thread, so events wait here until a sequence point
 * or until a window of them has gathered. */
#ifndef SERVER_PROFILE_STORE_TIMELINE_H
#define SERVER_PROFILE_STORE_TIMELINE_H

#include "schema/event_stream.h"
#include "server/profile/store/rows.h"

#define WEIGHT_UNTIL_NEXT UINT64_MAX

typedef struct {
    uint64_t time_ns;
    uint64_t weight_ns;
    bp_reader_stack *stack;
    uint32_t task;
    uint32_t thread;
    uint32_t arrival;
    uint16_t repeats; /* equal samples that followed it, and were folded into it */
    bool waiting;
} held_sample;

/* A guess at a thread's number. */
typedef struct {
    uint64_t id;
    const traced_process *process;
    uint32_t thread;
} recent_thread;

/* A thread's latest samples, if they are equal. The last is NULL while there is only one. */
typedef struct {
    held_sample *first;
    held_sample *last;
} sample_run;

typedef struct sample_timeline sample_timeline;
typedef struct held_event held_event;

/* Any other event that must be applied in its turn. */
struct held_event {
    uint64_t time_ns;
    uint32_t arrival;
    void (*apply)(sample_timeline *timeline, const held_event *event);
    traced_process *process;
    union {
        struct {
            code_range range;
            bool unloading;
        } code;
        struct {
            bp_reader_stack *stack;
            row_lane lane;
            uint32_t task;
            uint64_t samples;
            uint64_t value;
            uint64_t objects;
            uint64_t address;
            bool is_unproven; /* as in live_object */
        } amount;
        struct {
            uint64_t payload; /* in the process's `held_payloads` */
            size_t size;
            uint32_t event_id;
            uint32_t pointer_size;
        } collection;
    };
};

/* Where a thread's samples have got to. */
typedef struct {
    uint32_t lanes[2];     /* of its time, running and waiting */
    row_entry open;        /* its latest sample; the row is PROFILE_NONE once that has its weight */
    uint32_t coming_state; /* the path and state of its latest released sample, as a hint */
    uint32_t lock_row;     /* of the wait for a lock that it is in, or PROFILE_NONE */
    uint64_t most_ns;      /* of a sample; what follows is its host's time */
    uint64_t total_ns;
    struct {
        uint32_t row;
        uint64_t ns;
    } longest[2]; /* of its rows of time, running and waiting */
} thread_clock;

/* Set the first two members, and leave the rest zero. */
struct sample_timeline {
    process_table *table;
    row_table *rows;
    BP_ARRAY(held_sample) samples;
    BP_ARRAY(held_event) events;
    uint32_t arrivals;
    bool out_of_order;
    BP_ARRAY(thread_clock) clocks;      /* by thread, as far as threads were sampled */
    recent_thread recent_threads[1024]; /* by the low bits of the id */
    BP_ARRAY(sample_run) runs;          /* by thread, while samples are folded */
    uint64_t sample_count;
    uint64_t browser_interval_ns; /* see timeline_set_header() */
};

void timeline_fini(sample_timeline *timeline);
void timeline_set_header(sample_timeline *timeline, const bp_reader_header *header);

void timeline_hold_sample(sample_timeline *timeline, traced_process *process, const bp_event *taken,
                          uint64_t weight_ns);
void timeline_hold_code(sample_timeline *timeline, traced_process *process, uint64_t time_ns,
                        code_range code, bool unloading);
/* Of the code, only the first address and the id count. */
void timeline_hold_gone_code(sample_timeline *timeline, traced_process *process, uint64_t time_ns,
                             code_range code);
void timeline_hold(sample_timeline *timeline, held_event event);

thread_clock *timeline_clock(sample_timeline *timeline, uint32_t thread);

/* The row in which a thread has waited all along, or PROFILE_NONE. It may have run a little under
 * the same stack, and with `tolerates_strays` under others too, for a sample now and then. */
uint32_t timeline_resting_row(const sample_timeline *timeline, uint32_t thread,
                              bool tolerates_strays);

/* Applies all that is held. It must be called before the reader forgets its stacks. */
void timeline_release(sample_timeline *timeline);

/* Calls back for each thread's latest sample, which is in no row until it has its weight. */
void timeline_visit_open(const sample_timeline *timeline, row_entry_handler *on_entry, void *user);

#endif
