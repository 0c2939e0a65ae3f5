/* What the NetTrace reader hands over, and its limits. */
#ifndef SCHEMA_NETTRACE_ITEMS_H
#define SCHEMA_NETTRACE_ITEMS_H

#include "base/cursor.h"

#define BP_READER_MAX_BLOCK_BYTES (16U << 20)
#define BP_READER_MAX_BLOCK_STACKS (1U << 19)
#define BP_READER_MAX_STACK_BYTES (256U << 20) /* between two sequence points */
#define BP_READER_MAX_TYPE_BYTES (32U << 20)
#define BP_READER_MAX_THREADS (1U << 20)

typedef struct {
    uint32_t version;       /* 4, which includes 5, or 6 */
    uint16_t date[8];       /* year, month, weekday, day, hour, minute, second, millisecond; UTC */
    uint64_t start_unix_ns; /* the same moment; 0 if the date is none */
    uint64_t start_ticks;
    uint64_t ticks_per_second; /* never 0 */
    uint32_t pointer_size;     /* 4 or 8 */
    uint32_t pid;
    uint32_t processor_count;
    uint32_t interval_ns;
} bp_reader_header;

typedef struct {
    const char *name;
    uint32_t code; /* the format's type code */
} bp_reader_field;

/* A kind of event, as one metadata record defines it. */
typedef struct {
    uint32_t id; /* the metadata id */
    const char *provider;
    uint32_t event_id;
    const char *name;
    uint64_t keywords;
    uint32_t version;
    uint32_t level;
    const bp_reader_field *fields; /* the outermost ones; only in version 6 */
    size_t field_count;
    bp_cursor definition; /* the metadata record's payload, or the row in version 6 */
    uint64_t note;        /* the handlers' own; 0 at first */
} bp_reader_type;

/* Holds, at the same address, until on_sequence_point has returned. */
typedef struct {
    uint64_t note; /* the handlers' own; 0 at first */
    uint32_t depth;
    uint32_t pointer_size;
    uint8_t addresses[]; /* innermost first */
} bp_reader_stack;

static inline uint64_t bp_reader_stack_address(const bp_reader_stack *stack, size_t index)
{
    uint64_t wide = 0;
    uint32_t narrow = 0;
    if (stack->pointer_size == sizeof wide)
        memcpy(&wide, stack->addresses + index * sizeof wide, sizeof wide);
    else
        memcpy(&narrow, stack->addresses + index * sizeof narrow, sizeof narrow);
    return wide | narrow;
}

typedef struct {
    bp_reader_type *type;
    bp_reader_stack *stack; /* NULL if it has none; it may also be empty */
    uint64_t ticks;
    uint64_t pid;
    uint64_t thread;         /* the id of the thread that it is about */
    const char *thread_name; /* only in version 6; otherwise NULL */
    uint64_t capture_thread; /* as in the stream: an id, or in version 6 an index */
    uint32_t sequence;
    uint32_t processor;
    bool sorted;
    uint8_t activity_ids[32]; /* its own and the related one; zero in version 6 */
    bp_cursor payload;
} bp_reader_event;

typedef enum {
    BP_READER_BLOCK_HEADER, /* everything from the first byte to the end of the trace object */
    BP_READER_BLOCK_METADATA,
    BP_READER_BLOCK_STACKS,
    BP_READER_BLOCK_EVENTS,
    BP_READER_BLOCK_SEQUENCE_POINT,
    BP_READER_BLOCK_OTHER,
    BP_READER_BLOCK_END
} bp_reader_block_kind;

typedef struct {
    bp_reader_block_kind kind;
    uint64_t offset; /* in the stream */
    bp_cursor whole; /* with its framing, whose padding in version 4 depends on the offset */
    bp_cursor body;
} bp_reader_block;

/* Each may be NULL. A handler returns 0, or a negative code that stops the reader for good; it
 * may first give the reason with bp_reader_refuse(). */
typedef struct {
    int (*on_header)(void *user, const bp_reader_header *header);
    int (*on_type)(void *user, bp_reader_type *type);
    int (*on_event)(void *user, const bp_reader_event *event);
    /* No later event is earlier than `ticks`, and all stacks are about to be forgotten. */
    int (*on_sequence_point)(void *user, uint64_t ticks);
    /* After the handlers above have seen what the block holds. */
    int (*on_block)(void *user, const bp_reader_block *block);
    void *user;
} bp_reader_handlers;

typedef struct bp_reader bp_reader;

typedef struct {
    bool started; /* the header has arrived */
    bool ended;   /* the end marker has arrived */
    uint64_t bytes;
    uint64_t whole_bytes; /* up to the end of the last whole block */
    uint64_t events;
    uint64_t lost_events; /* the gaps in sequence numbers */
} bp_reader_progress;

#endif
