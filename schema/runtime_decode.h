/* Decodes the standard events that make a profile: .NET's, and those of machine-wide traces.
 * Decoders borrow the payload and allocate nothing; they give false if it is too short. */
#ifndef SCHEMA_RUNTIME_DECODE_H
#define SCHEMA_RUNTIME_DECODE_H

#include "schema/memory_events.h"
#include "schema/nettrace_reader.h"

typedef enum {
    BP_DECODED_OTHER,
    BP_DECODED_SAMPLE,
    BP_DECODED_METHOD, /* loaded, or listed by a rundown */
    BP_DECODED_METHOD_UNLOAD,
    BP_DECODED_MODULE,
    BP_DECODED_IL_MAP,
    BP_DECODED_PROCESS_INFO,
    BP_DECODED_PGO_COUNTS,
    BP_DECODED_PGO_TYPES,
    BP_DECODED_PGO_METHOD_DETAILS,
    BP_DECODED_RECORD,
    BP_DECODED_RECORD_PIECE,
    BP_DECODED_RUNDOWN_END,
    BP_DECODED_AMOUNT,
    BP_DECODED_ALLOCATION,
    BP_DECODED_ALLOCATION_TICK, /* what .NET had before it sampled allocations */
    BP_DECODED_FREED,
    BP_DECODED_COLLECTION, /* its start or end */
    BP_DECODED_SURVIVORS,  /* of a collection, or where a generation lies */
    BP_DECODED_HEAP,       /* objects of a snapshot, which server/heap reads */
    BP_DECODED_PAUSE_BEGIN,
    BP_DECODED_PAUSE_END,
    BP_DECODED_EXCEPTION, /* its payload begins with the type's name */
    BP_DECODED_CONTENTION_BEGIN,
    BP_DECODED_CONTENTION_END,
    BP_DECODED_READINGS, /* for bp_decode_readings() */
    BP_DECODED_MACHINE_CPU,
    BP_DECODED_MACHINE_SWITCH,
    BP_DECODED_MACHINE_MAPPING,
    BP_DECODED_MACHINE_SYMBOL,
    BP_DECODED_MACHINE_PROCESS,
    BP_DECODED_MACHINE_EXIT
} bp_decoded_kind;

bp_decoded_kind bp_decode_kind(const bp_reader_type *type);
bool bp_decode_is_rundown(const bp_reader_type *type);

typedef struct {
    bool waiting;
    uint64_t coroutine;
} bp_decoded_sample;

static inline bp_decoded_sample bp_decode_sample(bp_cursor payload)
{
    uint32_t state = 0;
    if (payload.left >= sizeof state)
        memcpy(&state, payload.next, sizeof state);
    bp_decoded_sample sample = {.waiting = state == 1};
    if (payload.left > sizeof state) {
        bp_cursor rest = bp_cursor_over(payload.next + sizeof state, payload.left - sizeof state);
        sample.coroutine = bp_cursor_varint(&rest);
    }
    return sample;
}

/* So much of a measure, spent under the event's stack. */
typedef struct {
    uint64_t measure; /* a Bp__Measure, or one of a later release */
    uint64_t value;
    uint64_t samples; /* that the value was estimated from */
    uint64_t thread;
    uint64_t task;  /* or 0 */
    bp_cursor type; /* of what was allocated or thrown: bytes that should be UTF-8, or none */
} bp_decoded_amount;

bool bp_decode_amount(bp_cursor payload, bp_decoded_amount *amount);

#define BP_TICK_VERSION_WITH_SIZE 4

/* A tick has all that was allocated since the one before. Where it does not say how large the
 * latest object is, that counts as one object. */
bool bp_decode_allocation_tick(const bp_reader_event *event, uint32_t pointer_size,
                               bp_decoded_allocation *allocation);

bool bp_decode_contention_end(bp_cursor payload, double *waited_ns);

/* The texts of .NET's events are for bp_utf16_read(). */
typedef struct {
    uint64_t id;
    uint64_t module_id;
    uint64_t address;
    uint32_t size;
    uint32_t token;
    bp_cursor type_name;
    bp_cursor name;
    bp_cursor signature;
    uint64_t version; /* tells apart the method's compilations */
} bp_decoded_method;

bool bp_decode_method(bp_cursor payload, bp_decoded_method *method);

/* Where a compilation's machine code came from: two lists of as many 32-bit offsets. */
typedef struct {
    uint64_t method_id;
    uint64_t version;
    bp_cursor il_offsets;
    bp_cursor native_offsets;
} bp_decoded_il_map;

bool bp_decode_il_map(bp_cursor payload, bp_decoded_il_map *map);

typedef struct {
    uint64_t id;
    uint64_t assembly_id;
    bp_cursor path;
    uint8_t debug_id[16]; /* zeros if the event has none */
} bp_decoded_module;

bool bp_decode_module(bp_cursor payload, bp_decoded_module *module);

/* A mapping or a symbol of a machine-wide trace. */
typedef struct {
    uint64_t mapping_id;
    uint64_t first;
    uint64_t last;
    bp_cursor name; /* bytes that should be UTF-8 */
} bp_decoded_range;

bool bp_decode_mapping(const bp_reader_event *event, bp_decoded_range *mapping);
bool bp_decode_symbol(const bp_reader_event *event, bp_decoded_range *symbol);

/* The value of a machine-wide sample or context switch. */
uint64_t bp_decode_weight(const bp_reader_event *event);

#endif
