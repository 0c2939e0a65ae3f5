/* What the parts of the builder share. While bytes arrive, `methods` and `records` collect what
 * the trace says about code and `timeline` adds up samples by spot; `assembly` puts names to them
 * when a profile is asked for. Handlers give 0, or a failure that they told the reader. */
#ifndef SERVER_PROFILE_BUILDER_STATE_H
#define SERVER_PROFILE_BUILDER_STATE_H

#include <errno.h>

#include "schema/runtime_decode.h"
#include "server/profile/catalog.h"
#include "server/profile/code_map.h"
#include "server/profile/sample_log.h"
#include "server/profile/selection.h"
#include "server/support/units.h"

#define LONGEST_TIME_NS (UINT64_C(1) << 62)

typedef struct profile_builder profile_builder;

/* The ids in events mean something only within their process. Maps give indexes. */
typedef struct {
    uint64_t pid;
    bool exited;
    address_space space;
    bp_map threads;
    bp_map modules; /* these four from standard events */
    bp_map mappings;
    bp_map types;
    bp_map chunks;
    bp_map record_modules; /* the rest from records */
    bp_map record_types;
    bp_map record_functions;
    range_tree counters;
    bp_buffer record_pieces;
} traced_process;

/* ---- timeline.c ---- */

#define WEIGHT_UNTIL_NEXT UINT64_MAX

typedef struct {
    uint64_t time_ns;
    uint64_t weight_ns;
    uint64_t coroutine;
    union {
        bp_reader_stack *stack;
        uint32_t path; /* once it is released: PROFILE_NONE if it only ends the sample before */
    };
    uint32_t thread;
    uint32_t waiting : 1;
    uint32_t arrival : 31;
} held_sample;

typedef struct {
    uint64_t time_ns;
    uint32_t arrival;
    bool unloading;
    code_range code;
} held_code;

typedef struct {
    uint64_t id;
    uint32_t process;
    char *name;        /* or NULL */
    uint32_t open_row; /* of its latest sample if that still lacks its weight, or PROFILE_NONE */
    uint32_t coming_state; /* the path and state of its latest released sample, as a hint */
    uint64_t latest_ns;
    uint64_t latest_coroutine;
    uint64_t frame_count;
    uint64_t frame_ns;
} traced_thread;

/* All samples of one thread with the same path and state. */
typedef struct {
    uint32_t path;
    uint32_t thread : 31;
    uint32_t waiting : 1;
    uint64_t samples;
    uint64_t ns;
} sample_row;

typedef struct {
    BP_ARRAY(held_sample) held_samples;
    BP_ARRAY(held_code) held_codes;
    uint32_t arrivals;
    bool out_of_order;
    code_map code;
    BP_ARRAY(traced_thread) threads;
    bp_intern paths; /* the spots of a stack, innermost first, as varints */
    bp_buffer path;
    BP_ARRAY(sample_row) rows;
    profile_indexes row_slots;     /* a hash table of rows, a sixth the size of a bp_map of them */
    profile_indexes coming_rows;   /* the hashes of those that the samples in hand will need */
    uint32_t recent_threads[1024]; /* guesses, by the low bits of the id */
    uint64_t sample_count;
} sample_timeline;

uint32_t timeline_thread(profile_builder *builder, uint32_t process, uint64_t id);
void timeline_hold_sample(profile_builder *builder, const bp_reader_event *event,
                          bp_decoded_sample state, uint64_t time_ns, uint64_t weight_ns);
void timeline_hold_code(profile_builder *builder, uint64_t time_ns, code_range code,
                        bool unloading);
void timeline_release(profile_builder *builder);

/* No more events will come: gives each thread's last sample its weight of nothing, and frees what
 * only adding up needs. */
void timeline_end(profile_builder *builder);
void timeline_start_interval(profile_builder *builder);
void timeline_fini(sample_timeline *timeline);

/* ---- methods.c, instrumentation.c: what standard events say about code ---- */

typedef struct {
    char *path; /* NULL until an event names it */
    uint8_t debug_id[16];
    uint64_t method_count;
} named_module;

/* The key of a named method. */
typedef struct {
    uint32_t module;
    uint32_t token;
    char name[];
} named_method;

typedef struct {
    BP_ARRAY(named_module) modules;
    bp_intern methods;
    bp_buffer scratch;
} method_names;

uint32_t methods_module(profile_builder *builder, bp_map *ids, uint64_t id);
uint32_t methods_name(profile_builder *builder, uint32_t module, const bp_decoded_method *method);
int methods_on_method(profile_builder *builder, const bp_reader_event *event, bool unloading);
int methods_on_module(profile_builder *builder, const bp_reader_event *event);
int methods_on_mapping(profile_builder *builder, const bp_reader_event *event);
int methods_on_symbol(profile_builder *builder, const bp_reader_event *event);
void methods_fini(method_names *names);

/* The data of one instrumentation event, with its chunks joined. */
typedef struct {
    uint32_t method;
    uint32_t next_chunk;
    bool whole;
    bp_buffer data;
} method_counts;

typedef struct {
    uint32_t process;
    uint32_t module;
    uint32_t token;
    uint8_t element_type;
    char *name;
    bp_buffer argument_ids;
} named_type;

/* The key of what a method details event says. */
typedef struct {
    uint32_t process;
    uint32_t token;
    uint64_t owner_id;
    uint8_t argument_ids[];
} method_details;

typedef struct {
    BP_ARRAY(method_counts) counts;
    BP_ARRAY(named_type) types;
    bp_intern details;
} instrumentation_data;

int instrumentation_on_counts(profile_builder *builder, const bp_reader_event *event);
int instrumentation_on_types(profile_builder *builder, const bp_reader_event *event);
int instrumentation_on_details(profile_builder *builder, const bp_reader_event *event);
void instrumentation_forget_counts(instrumentation_data *data);
void instrumentation_fini(instrumentation_data *data);

/* ---- records.c, record_functions.c: what Blockpipe's own records say ---- */

/* What a function id stands for. */
typedef struct {
    uint32_t function;
    uint32_t site; /* among the function's, or PROFILE_NONE */
    uint64_t address;
} described_function;

typedef struct {
    catalog known; /* with the counts so far, and the facts of the session */
    uint64_t counted_ns;
    bool filtered;         /* the session counts only what its filters match */
    bool counted_in_range; /* a snapshot fell in the selected time */
    bp_intern functions;   /* numbered as in the catalog */
    BP_ARRAY(described_function) described;
    bp_intern places;              /* inlining sites, early exits and edges... */
    profile_indexes place_indexes; /* ...and their index in their function's array */
} record_data;

int records_on_piece(profile_builder *builder, const bp_reader_event *event, bool last);
void records_forget_counts(record_data *records);
void records_fini(record_data *records);

/* ---- The builder ---- */

struct profile_builder {
    profile_selection selection;
    bp_reader *reader;
    bp_reader_header header;
    char *damage; /* why the reader stopped, or NULL */

    BP_ARRAY(traced_process *) processes;
    bp_map process_indexes;
    uint32_t process; /* these two are of the event in hand */
    uint64_t now_ns;

    uint64_t end_ns;
    uint64_t origin_ns; /* these three say where the profile starts */
    uint64_t earlier_events;
    uint64_t earlier_losses;
    bool sampled;
    bool machine_wide;
    bool own_stream; /* one of our providers wrote it, whether or not it has records */
    char *command;

    sample_timeline timeline;
    method_names names;
    instrumentation_data instrumentation;
    record_data records;

    /* A small input must not cost much, so whatever is kept or repeated is charged in bytes.
     * Views repeat a module's path for each of its functions, so each is charged for it. */
    uint64_t spent;
    uint64_t packed_bytes; /* if the input is compressed, its size so far */

    sample_log *log; /* borrowed, or NULL */
};

static inline traced_process *builder_process(const profile_builder *builder)
{
    return builder->processes.items[builder->process];
}

static inline bool builder_selects_time(const profile_builder *builder, uint64_t time_ns)
{
    return time_ns >= builder->selection.from_ns &&
           (builder->selection.until_ns == 0 || time_ns < builder->selection.until_ns);
}

static inline int builder_damaged(const profile_builder *builder, const char *reason)
{
    return bp_reader_refuse(builder->reader, -EBADMSG, reason);
}

static inline uint32_t index_for_id(const bp_map *ids, uint64_t id)
{
    const uint64_t *index = bp_map_find(ids, id);
    return index ? (uint32_t)*index : PROFILE_NONE;
}

uint64_t builder_ticks_to_ns(const profile_builder *builder, uint64_t ticks);

static inline uint64_t builder_time_of(const profile_builder *builder, uint64_t ticks)
{
    uint64_t elapsed = ticks - builder->header.start_ticks;
    if (builder->header.ticks_per_second == NS_PER_SECOND && elapsed < LONGEST_TIME_NS)
        return elapsed;
    return elapsed > INT64_MAX ? 0 : builder_ticks_to_ns(builder, elapsed);
}

uint64_t builder_input_bytes(const profile_builder *builder);

/* How many more bytes may be charged. */
uint64_t builder_allowance(const profile_builder *builder);
int builder_refuse_cost(const profile_builder *builder);

/* ---- assembly.c ---- */

/* Like profile_builder_build(). `row_stacks` may be NULL; it gets each row's stack, or
 * PROFILE_NONE for one that was not selected. */
profile *assembly_build(profile_builder *builder, profile_indexes *row_stacks);

#endif
