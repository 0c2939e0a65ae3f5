/* The exports of a heap snapshot. Write errors show in ferror(). */
#ifndef SERVER_EXPORT_HEAP_WRITERS_H
#define SERVER_EXPORT_HEAP_WRITERS_H

#include <stdio.h>

#include "base/error.h"
#include "server/heap/graph.h"

typedef int export_heap_function(const heap_graph *graph, FILE *stream, bp_error *error);

export_heap_function export_gcdump, export_heapsnapshot;

#endif
