/* The typed events of a trace. Whatever interprets a trace reads it through this, so each event is
 * decoded, and the pieces of each record are joined, in one place. event_writer.h is its inverse.
 *
 * Whatever a handler is given is borrowed for the call. */
#ifndef SCHEMA_EVENT_STREAM_H
#define SCHEMA_EVENT_STREAM_H

#include "base/memory.h"
#include "schema/records.pb-c.h"
#include "schema/runtime_decode.h"

#define BP_LONGEST_TIME_NS (UINT64_C(1) << 62)

typedef struct {
    bp_decoded_kind kind; /* never BP_DECODED_RECORD_PIECE */
    bool rundown;         /* it lists what is loaded at the end, and its time means nothing */
    uint32_t note;        /* what on_type() left for its type */
    uint64_t time_ns;     /* since the trace's start */
    const bp_reader_event *raw;
    union { /* by kind; the other kinds have only `raw` */
        bp_decoded_sample sample;
        bp_decoded_method method; /* also of an unload */
        bp_decoded_module module;
        bp_decoded_il_map il_map;
        bp_decoded_range range; /* a machine-wide mapping or symbol */
        bp_decoded_amount amount;
        bp_decoded_allocation allocation; /* also of a tick */
        uint64_t address;                 /* that was freed */
        double waited_ns;                 /* at the end of a contention */
        struct {
            const Bp__Record *record;
            bp_cursor packed; /* the same as it came, or empty */
        };
    };
} bp_event;

/* Each may be NULL. They return as those of bp_reader_handlers do. The pieces of a record but for
 * the last come to on_event() as BP_DECODED_OTHER. */
typedef struct {
    int (*on_header)(void *user, const bp_reader_header *header);
    int (*on_type)(void *user, const bp_reader_type *type, bp_decoded_kind kind, uint32_t *note);
    int (*on_event)(void *user, const bp_event *event);
    int (*on_sequence_point)(void *user, uint64_t ticks);
    int (*on_block)(void *user, const bp_reader_block *block);
    void *user;
    /* For unpacked records, which two bytes can make large. A refusal stops the stream, with the
     * reason that the allocator gave to bp_event_stream_refuse() if it gave one. May be NULL. */
    const bp_allocator *record_allocator;
    bool ignores_records; /* they come as BP_DECODED_OTHER, and are not checked */
    bool skims_functions; /* as bp_record_unpack() does */
} bp_event_handlers;

typedef struct bp_event_stream bp_event_stream;

/* NULL if memory ran out. */
bp_event_stream *bp_event_stream_create(const bp_event_handlers *handlers);
void bp_event_stream_destroy(bp_event_stream *stream);

/* These three are as bp_reader's. An event that is too short is damage, and records of a newer
 * format version are refused with -ENOTSUP. */
int bp_event_stream_feed(bp_event_stream *stream, const void *bytes, size_t size, bp_error *error);
int bp_event_stream_refuse(bp_event_stream *stream, int code, const char *reason);
bp_reader_progress bp_event_stream_progress(const bp_event_stream *stream);

/* Zeros until it has arrived. */
const bp_reader_header *bp_event_stream_header(const bp_event_stream *stream);

/* A length, and a moment as the time since the start, at most BP_LONGEST_TIME_NS. */
uint64_t bp_event_stream_length_ns(const bp_event_stream *stream, uint64_t ticks);
uint64_t bp_event_stream_time_ns(const bp_event_stream *stream, uint64_t ticks);

/* A snapshot of nothing but instances describes, and covers no time. */
static inline bool bp_snapshot_has_counts(const Bp__Snapshot *snapshot)
{
    return snapshot->n_instances == 0 || snapshot->changes.len + snapshot->arm_changes.len > 0 ||
           snapshot->n_edges + snapshot->n_early_exits > 0;
}

/* Reads Snapshot.changes, which bp_counter_changes_add() writes. Start with `counter` UINT64_MAX.
 * False at the end, and then `changes` has failed if it was malformed. */
static inline bool bp_counter_changes_next(bp_cursor *changes, uint64_t *counter,
                                           uint64_t *increase)
{
    if (changes->left == 0)
        return false;
    *counter += 1 + bp_cursor_varint(changes);
    *increase = bp_cursor_varint(changes);
    return !changes->failed;
}

#endif
