/* Who alone keeps whom alive. A node dominates another if every path from the root passes it. */
#ifndef SERVER_HEAP_DOMINATORS_H
#define SERVER_HEAP_DOMINATORS_H

#include "server/heap/graph.h"

/* Both are indexed by rank: a node's place in a depth-first walk, where the root has 0. */
typedef struct {
    uint32_t *nodes;
    uint32_t *dominators; /* the rank of the nearest, which is lower */
    /* Room for four more such lists, which the search has used. A fresh page costs more than most
     * passes over it. The two above lie together, at `nodes`. */
    uint32_t *spare;
} heap_dominators;

void heap_dominators_init(heap_dominators *result, const heap_graph *graph);
void heap_dominators_fini(heap_dominators *result);

#endif
