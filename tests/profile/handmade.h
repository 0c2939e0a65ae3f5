/* Writes the forms of NetTrace that the provider's writer does not: version 6, 4-byte pointers,
 * uncompressed records, and a clock of 10 MHz that starts at 0. Each item gets its own block. */
#ifndef TESTS_PROFILE_HANDMADE_H
#define TESTS_PROFILE_HANDMADE_H

#include "base/buffer.h"

#define HANDMADE_PID 7
#define HANDMADE_TICKS_PER_MS 10000

/* Set the first three members. */
typedef struct {
    uint32_t version;
    uint32_t pointer_size;
    bool compressed;
    bp_buffer bytes;
    bp_buffer body;
    bp_buffer payload; /* of the next event */
    uint32_t stack_count;
    uint32_t sequences[8]; /* by thread */
} handmade;

void handmade_begin(handmade *trace);

/* `fields` is for version 6: names of varints, ending with NULL. It may be NULL. */
void handmade_type(handmade *trace, uint32_t id, const char *provider, uint32_t event_id,
                   const char *name, const char *const *fields);

/* Version 6 only. Its id is 100 more than its index. */
void handmade_thread(handmade *trace, uint32_t index, uint64_t pid, const char *name);

void handmade_event(handmade *trace, uint32_t type, uint32_t thread, uint64_t ms,
                    const uint64_t *addresses, size_t depth);

/* Writes `body` as a block of version 4's name or version 6's kind, and empties it. */
void handmade_block(handmade *trace, const char *name, uint8_t kind);

/* Says what each thread's sequence number has reached. */
void handmade_sequence_point(handmade *trace);

/* Leaves only `bytes` to be finished. */
void handmade_end(handmade *trace);

#endif
