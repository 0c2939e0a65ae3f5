/* Writes NetTrace version 4 with compressed event headers, into memory.
 *
 * A writer remembers failure: once memory has run out it adds nothing more, `output` still ends
 * with a whole block, and bp_writer_flush() says so. Keep each thread's events in time order. */
#ifndef SCHEMA_NETTRACE_WRITER_H
#define SCHEMA_NETTRACE_WRITER_H

#include "base/buffer.h"
#include "base/intern.h"
#include "base/map.h"

/* Everything but samples is written on this thread id, so that no tool takes it for time spent. */
#define BP_WRITER_OWN_THREAD 0x7FFFFFFFU

/* Where in the stream the header's pid is, as a u32. */
#define BP_WRITER_PID_OFFSET 89

#define BP_WRITER_MAX_FRAMES 8190 /* TraceEvent mangles deeper stacks */

typedef struct {
    int64_t start_unix_ms;
    uint64_t start_ticks; /* TraceEvent ignores samples that are not later than this */
    uint64_t ticks_per_second;
    uint32_t pid;
    uint32_t processor_count;
    uint32_t sampling_interval_ns;
    uint32_t pointer_size; /* for copied stacks; 0 takes 8, which bp_writer_stack() needs */
} bp_writer_header;

typedef enum {
    BP_WRITER_INT32 = 9,
    BP_WRITER_UINT64 = 12,
    BP_WRITER_TEXT = 18,
    BP_WRITER_BYTES = 19
} bp_writer_code;

typedef struct {
    const char *name;
    bp_writer_code code;
} bp_writer_field;

typedef struct {
    const char *provider;
    uint32_t event_id;
    const char *name; /* NULL for the runtime's own events, which have no fields either */
    uint64_t keywords;
    uint32_t version;
    uint32_t level;
    const bp_writer_field *fields;
    size_t field_count;
    /* In place of all the above: another stream's metadata record, less the id. */
    const void *definition;
    size_t definition_size;
} bp_writer_type;

typedef struct {
    const bp_writer_type *type; /* known by its address, so it must outlive the writer */
    uint64_t thread;
    uint64_t ticks;
    uint32_t stack; /* from bp_writer_stack(), or 0 for an empty one */
    const void *payload;
    size_t payload_size;
} bp_writer_event;

typedef struct {
    bp_buffer output;  /* whole blocks; the owner sends them and empties it */
    bp_buffer payload; /* scratch for whoever encodes an event */
    bool failed;

    /* For adding events to blocks copied from another stream. Set them before the first event. */
    uint32_t type_id_offset;
    uint64_t own_thread;      /* of the events that belong to no thread */
    uint8_t activity_ids[32]; /* of the events that follow */

    /* Private. */
    uint64_t offset; /* in the stream, of the end of `output` */
    bp_map type_ids;
    bp_map sequences; /* by thread */
    bp_intern stacks;
    uint32_t stacks_flushed;
    uint32_t empty_stack;
    bp_buffer metadata_block;
    bp_buffer stack_block;
    bp_buffer event_block;
    uint64_t lowest_ticks; /* of the open block */
    uint64_t highest_ticks;
    uint64_t latest_ticks; /* of the stream */
    struct bp_writer_previous {
        uint32_t type_id, sequence, stack;
        uint64_t thread, ticks;
        size_t payload_size;
        uint8_t activity_ids[32];
    } previous;
} bp_writer;

/* Leaves the stream's opening in `output`. */
void bp_writer_init(bp_writer *writer, const bp_allocator *allocator,
                    const bp_writer_header *header);
void bp_writer_fini(bp_writer *writer);

/* Gives the id of a stack, innermost frame first. It holds until the next call of this function or
 * of bp_writer_sequence_point(). */
uint32_t bp_writer_stack(bp_writer *writer, const uint64_t *addresses, size_t count);

/* The event reaches `output` when its block is full, or at the next flush. */
void bp_writer_put(bp_writer *writer, const bp_writer_event *event);

/* Empties `payload` and gives it, to be filled and then sent by bp_writer_put_payload(). */
bp_buffer *bp_writer_begin_payload(bp_writer *writer);
void bp_writer_put_payload(bp_writer *writer, const bp_writer_type *type, uint64_t thread,
                           uint64_t ticks);

/* Frames the body of another stream's block into `output`. Flush first. */
void bp_writer_copy_block(bp_writer *writer, const char *name, const void *body, size_t size);

/* Reports events as lost. Readers count them only if the thread has had an event before. */
void bp_writer_lose(bp_writer *writer, uint64_t thread, uint32_t count);

/* Says that a thread has ended, so that it takes no more memory. */
void bp_writer_forget_thread(bp_writer *writer, uint64_t thread);

/* Flushes, and tells the reader of all losses so far. Stacks are forgotten at both ends. */
void bp_writer_sequence_point(bp_writer *writer);

/* These give 0 or -ENOMEM. Finishing adds a sequence point and the end marker. */
int bp_writer_flush(bp_writer *writer);
int bp_writer_finish(bp_writer *writer);

#endif
