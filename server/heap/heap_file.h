/* Reads a heap snapshot from a trace or a .gcdump, whichever it is. */
#ifndef SERVER_HEAP_HEAP_FILE_H
#define SERVER_HEAP_HEAP_FILE_H

#include <stdio.h>

#include "base/error.h"
#include "server/heap/graph.h"

/* The caller owns the graph. A snapshot that is cut opens, and says so. */
int heap_read_stream(FILE *stream, heap_graph **graph, bp_error *error);

/* The file may be gzipped, and "-" is standard input. */
int heap_read_file(const char *path, heap_graph **graph, bp_error *error);

#endif
