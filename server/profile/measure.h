/* The table of measures: the quantities that a trace can give by stack. Views, exports and merges
 * go by this table, so a new measure is a row here and a decoder that adds to it. */
#ifndef SERVER_PROFILE_MEASURE_H
#define SERVER_PROFILE_MEASURE_H

#include "server/support/units.h"

/* Numbered as Measure is in schema/records.proto. */
typedef enum {
    MEASURE_TIME,
    MEASURE_AWAIT,
    MEASURE_ALLOC_BYTES,
    MEASURE_ALLOC_OBJECTS,
    MEASURE_LIVE_BYTES,
    MEASURE_LIVE_OBJECTS,
    MEASURE_EXCEPTIONS,
    MEASURE_CONTENTION,
    MEASURE_COMPILED,
    MEASURE_INTERPRETED,
    MEASURE_COUNT
} measure_id;

typedef enum { MEASURE_IN_NANOSECONDS, MEASURE_IN_BYTES, MEASURE_IN_COUNTS } measure_unit;

typedef struct {
    const char *name;     /* as --measure takes it */
    const char *json_key; /* follows "self_" and "total_" */
    const char *title;    /* in a sentence: "allocated bytes" */
    const char *column;   /* one word */
    measure_unit unit;
    const char *pprof_type;
    const char *tag_name; /* what a stack's tag is, such as "type"; NULL if there are none */
    const char *advice;   /* how to record it */
    /* Globs over the runtime's innermost frames that are left out, ending with NULL; or NULL. */
    const char *const *machinery;
    /* Where events have no tag: the types whose methods among those frames give one. */
    const char *const *frame_tags;
    bool is_incidental; /* a trace of .NET has it only once it occurs */
    bool is_memory;     /* a value of pprof's profile of memory */
    /* It says how much there is at a moment, not how much happened in a while: a selection gives
     * it as of its end, whatever its start. */
    bool is_level;
} measure_row;

extern const measure_row measure_table[MEASURE_COUNT];

/* MEASURE_COUNT if none has the name. */
measure_id measure_named(const char *name);

/* "1.25 s", "3.4 MiB" or "1,234". */
units_text measure_text(measure_id measure, uint64_t value);

/* "nanoseconds", "bytes" or "count", as pprof has them. */
const char *measure_unit_name(measure_id measure);

#endif
