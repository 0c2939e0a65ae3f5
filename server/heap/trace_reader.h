/* Reads the first heap snapshot of a trace, from bytes that may be split anywhere. */
#ifndef SERVER_HEAP_TRACE_READER_H
#define SERVER_HEAP_TRACE_READER_H

#include "base/error.h"
#include "server/heap/graph.h"

typedef struct heap_trace_reader heap_trace_reader;

heap_trace_reader *heap_trace_reader_create(void);
void heap_trace_reader_destroy(heap_trace_reader *self);

/* As bp_reader_feed(). What came before a failure is kept. */
int heap_trace_reader_feed(heap_trace_reader *self, const void *bytes, size_t size,
                           bp_error *error);

/* Whether the snapshot is over, so that a session may stop. Names of types may still follow. */
bool heap_trace_reader_has_all(const heap_trace_reader *self);

/* Once, at the end. The caller owns the graph. Fails with -ENODATA if there is no object. */
int heap_trace_reader_finish(heap_trace_reader *self, heap_graph **graph, bp_error *error);

#endif
