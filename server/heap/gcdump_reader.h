/* Reads the .gcdump files of dotnet-gcdump and PerfView. */
#ifndef SERVER_HEAP_GCDUMP_READER_H
#define SERVER_HEAP_GCDUMP_READER_H

#include <stdio.h>

#include "base/error.h"
#include "server/heap/graph.h"

#define GCDUMP_SIGNATURE "!FastSerialization.1"

/* Starts a file's log, if the log says why the snapshot is not whole. */
#define GCDUMP_INCOMPLETE "Incomplete: "

/* The caller owns the graph. Fails with -EBADMSG for damage, and -ENOTSUP for another version. */
int heap_read_gcdump(FILE *stream, heap_graph **graph, bp_error *error);

#endif
