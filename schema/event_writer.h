/* Encodes the .NET events that make a profile, and Blockpipe's own records. */
#ifndef SCHEMA_EVENT_WRITER_H
#define SCHEMA_EVENT_WRITER_H

#include "schema/nettrace_writer.h"
#include "schema/records.pb-c.h"

#define BP_WRITER_FORMAT_VERSION 1
#define BP_DEBUG_ID_BYTES 16

typedef struct {
    uint64_t thread;
    uint64_t ticks; /* the start of the stretch that it stands for */
    uint32_t stack; /* from bp_writer_stack(); with 0 it only ends the sample before it */
    bool waiting;   /* blocked or in native code */
    uint64_t coroutine;
} bp_writer_sample;

/* So much of a measure other than time. */
typedef struct {
    Bp__Measure measure;
    uint64_t value;
    uint64_t samples; /* that the value was estimated from: usually 1 */
    uint64_t thread;
    uint64_t task;    /* or 0 */
    const char *type; /* of what was allocated or thrown, or NULL */
    uint64_t ticks;   /* for a measure of time, the start of the stretch that it stands for */
    uint32_t stack;   /* from bp_writer_stack() */
} bp_writer_amount;

typedef struct {
    uint64_t id;
    uint64_t module;
    uint64_t address;
    uint32_t size;
    uint32_t token;
    const char *name_space;
    const char *name;
    const char *signature;
} bp_writer_method;

typedef struct {
    uint64_t id;
    const char *path;
    const uint8_t *debug_id; /* BP_DEBUG_ID_BYTES of them, or NULL */
} bp_writer_module;

typedef enum { BP_WRITER_AT_LOAD, BP_WRITER_AT_RUNDOWN } bp_writer_moment;

/* An instrument of System.Diagnostics.Metrics. */
typedef struct {
    const char *session_id;
    const char *meter;
    const char *name;
    const char *unit;
    const char *description;
    bool is_counter; /* otherwise a gauge */
} bp_writer_instrument;

void bp_write_process_info(bp_writer *writer, uint64_t ticks, const char *command_line,
                           const char *system, const char *architecture);
void bp_write_sample(bp_writer *writer, const bp_writer_sample *sample);
void bp_write_amount(bp_writer *writer, const bp_writer_amount *amount);
void bp_write_method(bp_writer *writer, uint64_t ticks, bp_writer_moment moment,
                     const bp_writer_method *method);
void bp_write_module(bp_writer *writer, uint64_t ticks, bp_writer_moment moment,
                     const bp_writer_module *module);

/* Announces an instrument, once, before its values. `increase` applies to counters only. */
void bp_write_instrument(bp_writer *writer, uint64_t ticks, const bp_writer_instrument *instrument);
void bp_write_measurement(bp_writer *writer, uint64_t ticks, const bp_writer_instrument *instrument,
                          uint64_t value, uint64_t increase);

/* Writes a record, in pieces if it is long. */
void bp_write_record(bp_writer *writer, uint64_t ticks, const Bp__Record *record);

/* The same in two steps. Records that are packed one after another read as a single record. */
void bp_record_pack(bp_buffer *packed, const Bp__Record *record);
void bp_write_packed_record(bp_writer *writer, uint64_t ticks, const bp_buffer *packed);

/* Writes the one event that starts `done` bytes into the record, and gives where the next starts.
 * No other record may come between. */
size_t bp_write_record_piece(bp_writer *writer, uint64_t ticks, const bp_buffer *packed,
                             size_t done);

/* Builds Snapshot.changes. Zero it but for the allocator; add counters by rising number. */
typedef struct {
    bp_buffer bytes;
    uint64_t next_counter;
} bp_counter_changes;

void bp_counter_changes_add(bp_counter_changes *changes, uint64_t counter, uint64_t increase);

#endif
