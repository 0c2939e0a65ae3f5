/* What the parts of the reader share. Decoders give 0 or a failure that they have recorded. */
#ifndef SCHEMA_NETTRACE_READER_STATE_H
#define SCHEMA_NETTRACE_READER_STATE_H

#include <errno.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/map.h"
#include "schema/nettrace_items.h"

typedef struct {
    uint64_t pid;
    uint64_t id;
    char name[];
} bp_reader_thread;

struct bp_reader {
    bp_reader_handlers handlers;
    bp_reader_header header;
    bp_reader_progress progress;
    bp_buffer partial; /* the beginning of a block whose end has not arrived */

    const uint8_t *block;  /* the one being decoded, at offset progress.whole_bytes */
    const uint8_t *record; /* where in it a failure would be reported */
    int failure;
    bp_error error;

    bp_map types; /* metadata id to bp_reader_type */
    size_t type_bytes;
    BP_ARRAY(bp_reader_stack *) counted_stacks; /* those whose ids count up from 1, as is usual */
    bp_map other_stacks;
    BP_ARRAY(void *) stack_blocks;
    size_t stack_bytes;
    bp_map threads;   /* version 6: index to bp_reader_thread */
    bp_map sequences; /* capture thread to the last number that it used */
};

/* Records the first failure, with the offset of `record`, and gives its code. */
int bp_reader_fail(bp_reader *reader, int code, const char *reason);

static inline int bp_reader_damaged(bp_reader *reader, const char *reason)
{
    return bp_reader_fail(reader, -EBADMSG, reason);
}

static inline int bp_reader_out_of_memory(bp_reader *reader)
{
    return bp_reader_fail(reader, -ENOMEM, "out of memory");
}

/* Version 6's string: a varint byte count, then UTF-8. */
static inline bp_cursor bp_reader_take_string(bp_cursor *cursor)
{
    uint64_t size = bp_cursor_varint(cursor);
    return bp_cursor_slice(cursor, size > cursor->left ? SIZE_MAX : (size_t)size);
}

/* nettrace_reader_types.c */
int bp_reader_define_type(bp_reader *reader, bp_cursor definition);
int bp_reader_read_type_rows(bp_reader *reader, bp_cursor body);
void bp_reader_forget_types(bp_reader *reader);

/* nettrace_reader_tables.c */
int bp_reader_read_stacks(bp_reader *reader, bp_cursor body);
int bp_reader_read_threads(bp_reader *reader, bp_cursor body);
int bp_reader_read_removed_threads(bp_reader *reader, bp_cursor body);
int bp_reader_read_sequence_point(bp_reader *reader, bp_cursor body);
void bp_reader_forget_stacks(bp_reader *reader);
void bp_reader_forget_threads(bp_reader *reader);

/* Counts the events that a capture thread lost up to the number `reached`, and gives the place of
 * its last number, which holds until another thread is asked for. NULL after a failure. */
uint64_t *bp_reader_reach_sequence(bp_reader *reader, uint64_t capture_thread, uint32_t reached);

/* nettrace_reader_records.c */
int bp_reader_read_events(bp_reader *reader, bp_cursor body);
int bp_reader_read_type_records(bp_reader *reader, bp_cursor body);

#endif
