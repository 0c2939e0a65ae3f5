#include "provider/queue.h"

#include <string.h>

static size_t stored_size(const bp_span *span)
{
    return (sizeof *span + span->data_size + 7) / 8 * 8;
}

bool bp_queue_add(bp_queue *queue, const bp_span *span, const void *data, size_t most_bytes)
{
    if (queue->first > queue->bytes.size / 2) {
        bp_buffer_consume(&queue->bytes, queue->first);
        queue->first = 0;
    }
    if (queue->bytes.size - queue->first > most_bytes)
        return false;
    uint8_t *stored = bp_buffer_extend(&queue->bytes, stored_size(span));
    queue->bytes.failed = false;
    if (!stored)
        return false;
    memcpy(stored, span, sizeof *span);
    memcpy(stored + sizeof *span, data, span->data_size);
    queue->added_count++;
    return true;
}

bp_span *bp_queue_first(const bp_queue *queue)
{
    return queue->first < queue->bytes.size ? (bp_span *)(queue->bytes.bytes + queue->first) : NULL;
}

void bp_queue_remove_first(bp_queue *queue)
{
    queue->first += stored_size(bp_queue_first(queue));
    queue->removed_count++;
    if (queue->first == queue->bytes.size)
        queue->first = queue->bytes.size = 0;
}

void bp_queue_fini(bp_queue *queue)
{
    bp_buffer_fini(&queue->bytes);
    queue->first = 0;
    queue->removed_count = queue->added_count;
}
