/* A heap's objects, bytes and retained bytes by type, and how they differ from an earlier one's. */
#ifndef SERVER_HEAP_CENSUS_H
#define SERVER_HEAP_CENSUS_H

#include "server/heap/graph.h"

typedef struct {
    uint64_t objects;
    uint64_t bytes;
    uint64_t retained_bytes; /* of all that one of them dominates, each byte once */
} heap_amounts;

typedef struct {
    char *name;
    heap_amounts now;
    heap_amounts base;
} heap_row;

/* It needs no graph once it is made. */
typedef struct {
    heap_row total;
    BP_ARRAY(heap_row) rows; /* by falling bytes, or by falling growth if it has a base */
    bool has_base;
    char *incomplete; /* as in the graph */
} heap_census;

void heap_census_init(heap_census *census, const heap_graph *graph);
void heap_census_fini(heap_census *census);

/* Adds the earlier figures, and rows for the types that are gone. */
void heap_census_compare(heap_census *census, const heap_census *base);

void heap_census_sort_by_retained(heap_census *census);

#endif
