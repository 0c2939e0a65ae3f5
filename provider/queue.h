/* What VMs have observed and the pump has yet to encode, in order of arrival. */
#ifndef PROVIDER_QUEUE_H
#define PROVIDER_QUEUE_H

#include <blockpipe/provider.h>

#include "base/buffer.h"

#define BP_MAX_QUEUE_BYTES (4U << 20)

typedef struct {
    bp_function *function;
    uint32_t offset;
} bp_stack_frame;

typedef enum { BP_SPAN_RUNNING, BP_SPAN_WAITING, BP_SPAN_MARK, BP_SPAN_OBSERVATION } bp_span_kind;

/* A stretch of one thread's time: with the stack that was seen at its end, or with the name that
 * the program gave it. An observation has data of its own, and perhaps no track. */
typedef struct {
    const struct bp_track *track;
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t coroutine;
    uint64_t on_cpu_ns; /* for one that is running: from when on its thread was on a processor */
    uint16_t execution; /* a bp_execution */
    uint16_t kind;      /* a bp_span_kind */
    uint32_t data_size; /* of the bp_stack_frames or of the name, which follow */
} bp_span;

typedef struct {
    bp_buffer bytes;
    size_t first;
    uint64_t added_count; /* of spans, ever */
    uint64_t removed_count;
} bp_queue;

/* False if more than `most_bytes` are waiting, or memory ran out. */
bool bp_queue_add(bp_queue *queue, const bp_span *span, const void *data, size_t most_bytes);

/* NULL if it is empty. The span holds until the queue changes. */
bp_span *bp_queue_first(const bp_queue *queue);
void bp_queue_remove_first(bp_queue *queue);
void bp_queue_fini(bp_queue *queue);

static inline const void *bp_span_data(const bp_span *span)
{
    return span + 1;
}

#endif
