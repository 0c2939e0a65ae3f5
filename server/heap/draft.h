/* A heap as its source lists it, with addresses in place of numbers and in any order. */
#ifndef SERVER_HEAP_DRAFT_H
#define SERVER_HEAP_DRAFT_H

#include "server/heap/graph.h"

/* Of nodes, and of edges of all kinds together. */
#define HEAP_MAX_ITEMS (UINT32_C(1) << 30)

typedef struct {
    uint64_t from; /* 0 for a root */
    uint64_t to;
    uint32_t label;
} heap_link;

/* Start with a new graph, and the rest zero. */
typedef struct {
    heap_graph *graph;
    BP_ARRAY(uint64_t) addresses; /* by node */
    BP_ARRAY(uint64_t) targets;   /* by edge: one run, in the order of the nodes */
    BP_ARRAY(heap_link) links;    /* the edges that are listed apart from their nodes */
    uint64_t promised_edges;      /* by the nodes so far */
} heap_draft;

/* Call it before adding. False if that would pass the limit. */
bool heap_draft_reserve(heap_draft *draft, size_t nodes, size_t edges);

void heap_draft_add_node(heap_draft *draft, uint64_t address, uint64_t size, uint32_t type,
                         uint64_t edge_count);
void heap_draft_add_edge(heap_draft *draft, uint64_t target, uint32_t label);

/* Gives the graph, and leaves the draft empty. Edges that lead nowhere are dropped. */
heap_graph *heap_draft_finish(heap_draft *draft);

void heap_draft_fini(heap_draft *draft);

#endif
