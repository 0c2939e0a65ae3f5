/* The profile model: the answer to a query of the store, which every view and exporter reads,
 * whichever runtime it came from. It holds every measure by stack, and *shows* one of them: views
 * read `stacks`, `whole` and the functions' sums, and need not know which that is.
 *
 * A profile owns all that it points to. Its members refer to each other by index. All text is
 * valid UTF-8 without NUL, but may hold any other character: escape it where it is shown. */
#ifndef SERVER_PROFILE_PROFILE_H
#define SERVER_PROFILE_PROFILE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "server/profile/count_mode.h"
#include "server/profile/measure.h"
#include "server/support/losses.h"

#define PROFILE_NONE UINT32_MAX
#define PROFILE_MAX_SPANS 100000 /* at least so many marked frames, and pauses, are kept */

typedef BP_ARRAY(uint32_t) profile_indexes;

/* Makes it `count` times PROFILE_NONE. */
void profile_indexes_reset(profile_indexes *indexes, size_t count);

typedef struct {
    char *path;
    char *name;           /* as displayed */
    uint64_t source_hash; /* bp_fingerprint() of the file, or 0 if unknown */
    uint8_t debug_id[16]; /* the GUID of a .NET module's symbols, or zeros */
} profile_module;

static inline bool profile_is_debug_id(const uint8_t bytes[16])
{
    return memcmp(bytes, (uint8_t[16]){0}, 16) != 0;
}

typedef enum {
    PROFILE_BLOCK_OTHER,
    PROFILE_BLOCK_ENTRY,
    PROFILE_BLOCK_LOOP_HEAD
} profile_block_kind;

typedef struct {
    uint32_t offset;
    uint32_t line; /* of its first instruction; 0 if unknown */
    profile_block_kind kind;
    uint64_t count;
} profile_block;

/* The code from `offset` up to the next entry belongs to `line`; 0 is no line. */
typedef struct {
    uint32_t offset;
    uint32_t line;
} profile_line;

/* How often a frame left a block, or entered it, at the instruction `offset`. */
typedef struct {
    uint32_t offset;
    uint64_t count;
} profile_early_exit;

typedef BP_ARRAY(profile_early_exit) profile_places;

/* As bp_edge_kind. The last three have counters, which follow those of the blocks. */
typedef enum {
    PROFILE_WAY_FLOW,
    PROFILE_WAY_SAME_RUN,
    PROFILE_WAY_ERROR,
    PROFILE_WAY_ARM,
    PROFILE_WAY_ARM_PROBED,
    PROFILE_WAY_ARM_REST,
    PROFILE_WAY_WAYPOINT
} profile_way_kind;

/* An edge of the flow graph that a host described. */
typedef struct {
    uint32_t from_offset;
    uint32_t to_offset;
    profile_way_kind kind;
} profile_way;

typedef enum {
    PROFILE_COUNTER,
    PROFILE_EARLY_EXIT,
    PROFILE_LATE_ENTRY,
    PROFILE_UNFINISHED,
    PROFILE_EDGE /* never under a label */
} profile_change_kind;

/* One counter's increase, or how many frames were at one place. */
typedef struct {
    uint32_t function;
    profile_change_kind kind;
    uint32_t where; /* a number for profile_function_counter(), or else an offset */
    uint64_t count;
    uint32_t site;      /* in a snapshot: of the function's, or PROFILE_NONE */
    uint32_t to_offset; /* of an edge */
} profile_change;

/* The part of the counts that fell under one of the program's labels, such as a test's name. */
typedef struct {
    char *name;
    BP_ARRAY(profile_change) changes; /* in any order, and with repeats */
} profile_label;

typedef struct {
    uint32_t from_offset;
    uint32_t to_offset;
    uint64_t count;
} profile_edge;

/* A .NET type that takes part in a generic instantiation. */
typedef struct {
    uint32_t module; /* or PROFILE_NONE */
    uint32_t token;
    uint8_t element_type;
    char *name;
    profile_indexes arguments;
} profile_type;

typedef struct {
    uint32_t owner; /* a type, or PROFILE_NONE */
    profile_indexes method_arguments;
} profile_instance;

/* The share of a function's counts that fell in the copy inlined at one place. */
typedef struct {
    uint32_t caller; /* a function */
    uint32_t offset; /* in the caller */
    uint64_t calls;
    BP_ARRAY(uint64_t) block_counts; /* one for each of the function's blocks */
} profile_site;

/* In a merged trace: another version of the module that holds the same code, and where. */
typedef struct {
    uint32_t module;
    uint32_t line;
} profile_alias;

typedef enum {
    PROFILE_FUNCTION_CODE,
    PROFILE_FUNCTION_NATIVE,
    PROFILE_FUNCTION_UNRESOLVED, /* the one function "?" */
    PROFILE_FUNCTION_FORGOTTEN /* the one function "[unloaded]"; see profile_store_forget_gone() */
} profile_function_kind;

/* So much of a measure. */
typedef struct {
    uint64_t samples;
    union {
        uint64_t value; /* in the measure's unit */
        uint64_t ns;    /* the same, for code that deals with time alone */
    };
    uint64_t waiting_ns; /* the part of the time that was spent blocked or in native code */
} profile_sum;

/* One version of a function. Equal code from several VMs, compilations or inlining sites is added
 * up into one; the same name with another code hash or other blocks is a second entry. */
typedef struct {
    uint32_t module;
    char *name;
    char *short_name;  /* for people, if `name` is long; otherwise NULL */
    char *source_path; /* the file of its lines if that is not the module's; otherwise NULL */
    profile_function_kind kind;
    uint32_t line;      /* 0 if unknown */
    uint32_t position;  /* tells apart functions that share module, name and line */
    uint32_t token;     /* a .NET method token, or 0 */
    uint64_t code_hash; /* 0 if unknown */
    uint32_t code_size;

    profile_sum self;  /* these two are of the shown measure */
    profile_sum total; /* each sample once, however deep the recursion */

    profile_counts counts; /* what was measured: below this mode, zeros mean nothing */
    bool approximate;
    bool covered; /* its counts say whether it ran, and not how often */
    uint64_t calls;
    BP_ARRAY(profile_block) blocks; /* these three by rising offset */
    BP_ARRAY(profile_line) lines;
    profile_places early_exits;  /* by errors */
    profile_places late_entries; /* frames that were there as the recording began */
    profile_places unfinished;   /* frames that were there as it ended */
    BP_ARRAY(profile_way) flow;  /* by rising origin; empty if the host gave none */
    BP_ARRAY(uint64_t) arm_counts;
    BP_ARRAY(profile_edge) edges; /* only from .NET's edge instrumentation */
    BP_ARRAY(profile_instance) instances;
    BP_ARRAY(profile_site) sites; /* already included in `calls` and `blocks` */
    BP_ARRAY(profile_alias) aliases;
} profile_function;

/* A place in the code that a stack passed through. */
typedef struct {
    uint32_t function;
    uint32_t offset; /* PROFILE_NONE if unknown */
    uint32_t line;   /* 0 if unknown */
} profile_location;

typedef struct {
    uint64_t pid;
    char *command;
} profile_process;

typedef struct {
    uint64_t id;
    uint64_t pid;
    char *name;
    /* It was never sampled, and is .NET's, such as its garbage collector's, or has no name, such as
     * the one that stands for all in a pause. */
    bool is_unlisted;
} profile_thread;

/* All samples of one measure and thread with the same frames, state and tag. */
typedef struct {
    const uint32_t *locations; /* innermost first */
    uint32_t depth;            /* 0 for samples without a stack */
    uint32_t thread;
    bool waiting; /* blocked or in native code */
    bool cut;     /* the outermost frames are missing */
    bool idle;    /* it waits for work; known only if the profile folds those away */
    uint32_t tag; /* among the profile's, such as the type that was allocated; 0 for none */
    uint64_t samples;
    union { /* as in a sum */
        uint64_t value;
        uint64_t ns;
    };
} profile_stack;

typedef BP_ARRAY(profile_stack) profile_stacks;

typedef struct {
    profile_sum self;
    profile_sum total;
    uint64_t nearness; /* see profile_nearness() */
} function_sums;

/* A stack's value, halved for each frame from its innermost. Among functions with no value of
 * their own, it puts the callers of what is hot before the frameworks around them. */
static inline uint64_t profile_nearness(uint64_t value, uint32_t level)
{
    return level < 64 ? value >> level : 0;
}

typedef struct {
    bool recorded;      /* otherwise its values are unmeasured, not zero */
    const char *caveat; /* why its values are not to be trusted far: a constant, or NULL */
    profile_sum sum;
    profile_stacks stacks;
    BP_ARRAY(function_sums) functions; /* see profile_function_sums() */
} profile_measure;

/* A stretch of a thread's time: a pause of the garbage collector, or a unit of work that the
 * program marked, such as a game's frame or a server's request. */
typedef struct {
    uint32_t thread;
    char *name;
    uint64_t start_ns; /* since the profile's start */
    uint64_t duration_ns;
    uint64_t task;      /* that it follows, or 0 */
    bool stops_process; /* a pause of all its process's threads */
} profile_span;

typedef BP_ARRAY(profile_span) profile_spans;

typedef struct {
    uint64_t time_ns; /* since the profile's start */
    double value;
} profile_reading;

/* A number that a process gave from time to time. A replay has every reading. */
typedef struct {
    char *name;
    char *unit; /* as the process spelled it; may be "" */
    uint64_t pid;
    uint64_t series;  /* in a merged trace, it tells apart the processes that have one pid */
    bool is_increase; /* each reading is how much a counter rose since the one before */
    uint64_t count;   /* of readings; at least one */
    double least, most, sum;
    profile_reading last;
    /* By time, and a few hundred at most: the highest of every `stride` readings. */
    BP_ARRAY(profile_reading) peaks;
    uint64_t stride;
} profile_gauge;

typedef struct {
    char *runtime; /* "Lua 5.4.4", ".NET" */
    char *command;
    char *filters; /* those of the latest session, each with a newline; or NULL */
    char *notice;  /* from the provider to the user, or NULL */
    uint64_t pid;
    uint64_t start_unix_ns;
    uint64_t duration_ns;
    uint64_t skipped_ns; /* from the trace's start to this profile's */
    uint64_t interval_ns;
    bool narrowed;            /* by a selection */
    bool has_range;           /* of time, in particular */
    bool counts_missing;      /* no snapshot applies, so no function has counts */
    bool counts_out_of_range; /* that is due to the selected time, not to a cut before the first */
    bool cpu_clock;           /* times are CPU time rather than wall time */
    bool sampled;             /* stacks were recorded; otherwise times are unmeasured, not zero */
    bool filter_missed;       /* the recording's filters left no function to count */
    bool counts_of_all;       /* the selection narrows the samples in a way that counts cannot be */
    bool covered;             /* some function is */
    profile_counts counts;
    uint64_t counts_from_ns; /* the time that the counts cover, since the trace's start */
    uint64_t counts_until_ns;

    bool complete;
    char *cut_reason;     /* why it is not complete, or NULL */
    uint64_t input_bytes; /* of its trace as that was stored, which may be gzipped */
    uint64_t event_count;
    uint64_t lost_events;
    loss_facts losses; /* of the whole trace, as the two above are */
    profile_sum time;  /* of all stacks of time, whichever measure is shown */
    uint64_t unresolved_samples;
    uint64_t cut_stack_samples;
    uint64_t stackless_samples;
    uint64_t forgotten_count; /* of the functions that "[unloaded]" stands for */

    BP_ARRAY(profile_module) modules;
    BP_ARRAY(profile_function) functions;
    BP_ARRAY(profile_type) types;
    BP_ARRAY(profile_label) labels;
    BP_ARRAY(profile_location) locations;
    BP_ARRAY(profile_process) processes; /* those whose command is known */
    BP_ARRAY(profile_thread) threads;
    BP_ARRAY(char *) tags; /* the first, if there is any, is "" */
    profile_measure measures[MEASURE_COUNT];
    BP_ARRAY(profile_gauge) gauges;

    measure_id measure;    /* the one that is shown */
    profile_stacks stacks; /* its stacks, borrowed from `measures` */
    profile_sum whole;     /* their sum, without what is folded away */
    bool folds_idle;
    profile_sum idle; /* what is folded away */

    profile_spans frames; /* by start; of very many, only the slowest */
    uint64_t frame_count; /* these two cover all that were marked */
    uint64_t frame_ns;
    profile_spans pauses; /* likewise */
    uint64_t pause_count;
    uint64_t pause_ns;
    uint64_t longest_pause_ns;
    bool pauses_recorded;
    bool has_heap;       /* a snapshot of it, which is no part of the profile */
    void *stack_storage; /* what the stacks' locations point into; freed with the profile */
} profile;

profile *profile_create(void);
void profile_destroy(profile *self);
void profile_function_fini(profile_function *function);
void profile_gauge_fini(profile_gauge *gauge);

typedef struct {
    uint32_t line;
    uint64_t count;
    /* With a count of 0, these say that it cannot be called missed. */
    bool under_way; /* a frame was in it as the recording began */
    bool earlier;   /* such a frame had come through it */
} profile_line_count;

static inline bool profile_line_is_measured(const profile_line_count *line)
{
    return line->count > 0 || !(line->under_way || line->earlier);
}

typedef BP_ARRAY(profile_line_count) profile_line_counts;

/* Sorts them by line, keeps the largest count of each, and drops line 0. */
void profile_line_counts_settle(profile_line_counts *counts);

/* Replaces `counts` with how often each of the function's lines began to run, by rising line. */
void profile_function_line_counts(const profile_function *function, profile_line_counts *counts);

/* Its calls, then its blocks' counts, then its arms'. */
static inline uint64_t *profile_function_counter(profile_function *function, size_t number)
{
    if (number > function->blocks.count)
        return &function->arm_counts.items[number - 1 - function->blocks.count];
    return number == 0 ? &function->calls : &function->blocks.items[number - 1].count;
}

static inline profile_places *profile_function_places(profile_function *function,
                                                      profile_change_kind kind)
{
    if (kind == PROFILE_EARLY_EXIT)
        return &function->early_exits;
    return kind == PROFILE_LATE_ENTRY ? &function->late_entries : &function->unfinished;
}

/* The sum of its block counts, or its calls if blocks were not counted. */
uint64_t profile_function_executions(const profile_function *function);

/* Whether it has block counts, and lines in a file that is not an assembly. */
static inline bool profile_function_has_line_counts(const profile_function *function)
{
    return function->counts == PROFILE_COUNTS_BLOCKS && function->lines.count > 0 &&
           (function->token == 0 || function->source_path);
}

/* The name under which views show it. */
static inline const char *profile_function_shown_name(const profile_function *function)
{
    return function->short_name ? function->short_name : function->name;
}

/* The file that the function's lines are in. */
const char *profile_function_path(const profile *self, const profile_function *function);

/* The line of the instruction at `offset`, or 0. */
uint32_t profile_function_line_at(const profile_function *function, uint32_t offset);

/* True if the glob matches the function's name, "module!name" or its module's name. A pattern
 * may leave out a .NET name's signature. */
bool profile_function_matches(const profile *self, const profile_function *function,
                              const char *glob);

/* The same for a name that a person typed: "deposit" stands for "Account:deposit" and
 * "Bank.Account.deposit(int32)" too. */
bool profile_function_is_named(const profile *self, const profile_function *function,
                               const char *glob);

/* Makes the function one that was not counted. */
void profile_function_drop_counts(profile_function *function);

/* Leaves at most `count` spans, longest first. */
void profile_spans_keep_longest(profile_spans *spans, size_t count);

static inline void profile_sum_add(profile_sum *sum, const profile_stack *stack)
{
    sum->samples += stack->samples;
    sum->value += stack->value;
    sum->waiting_ns += stack->waiting ? stack->ns : 0;
}

static inline void profile_sum_merge(profile_sum *sum, const profile_sum *more)
{
    sum->samples += more->samples;
    sum->value += more->value;
    sum->waiting_ns += more->waiting_ns;
}

/* Of any measure, without what is folded away. */
static inline function_sums profile_function_sums(const profile *self, measure_id measure,
                                                  size_t function)
{
    const profile_measure *of = &self->measures[measure];
    return function < of->functions.count ? of->functions.items[function] : (function_sums){0};
}

size_t profile_listed_thread_count(const profile *self);

/* One for each thread, with nothing folded away. The caller frees the list. */
profile_sum *profile_thread_sums(const profile *self, measure_id measure);

/* Whether the functions' sums leave the stack out. */
static inline bool profile_folds(const profile *self, const profile_stack *stack)
{
    return self->folds_idle && stack->idle;
}

#endif
