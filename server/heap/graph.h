/* A heap snapshot: objects, and who refers to whom.
 *
 * Nodes are numbered from 0. The last is the root, which is no object: its edges lead to what needs
 * no referrer, and their labels say why. Every node can be reached from it. */
#ifndef SERVER_HEAP_GRAPH_H
#define SERVER_HEAP_GRAPH_H

#include "base/array.h"
#include "base/intern.h"
#include "base/map.h"

#define HEAP_NONE UINT32_MAX

/* The empty text: an element, or a field that the runtime does not name. */
#define HEAP_NO_LABEL 0

/* The label of the root's edges to what none of the runtime's roots leads to. */
#define HEAP_UNROOTED "no known root"

typedef BP_ARRAY(uint32_t) heap_numbers;

typedef struct {
    uint32_t root;            /* and so the number of objects */
    heap_numbers types;       /* by node: a number in `type_names` */
    heap_numbers sizes;       /* by node; for heap_size() */
    heap_numbers first_edges; /* by node, and one more */
    heap_numbers targets;     /* by edge */
    heap_numbers labels;      /* by edge, from `first_labelled` on; for heap_label() */
    uint32_t first_labelled;
    bp_map large_sizes; /* by node */
    bp_intern type_names;
    bp_intern label_names;
    char *incomplete; /* why something is missing, or NULL */
} heap_graph;

/* An empty one, for draft.h to fill. */
heap_graph *heap_graph_create(void);
void heap_graph_destroy(heap_graph *graph);

/* Keeps the first reason. */
void heap_mark_incomplete(heap_graph *graph, const char *reason);

static inline uint64_t heap_size(const heap_graph *graph, uint32_t node)
{
    uint32_t size = graph->sizes.items[node];
    return size < UINT32_MAX ? size : *bp_map_find(&graph->large_sizes, node);
}

static inline uint32_t heap_label(const heap_graph *graph, uint32_t edge)
{
    return edge < graph->first_labelled ? HEAP_NO_LABEL
                                        : graph->labels.items[edge - graph->first_labelled];
}

static inline uint32_t heap_edge_count(const heap_graph *graph, uint32_t node)
{
    return graph->first_edges.items[node + 1] - graph->first_edges.items[node];
}

static inline const char *heap_type_name(const heap_graph *graph, uint32_t type)
{
    return bp_intern_key(&graph->type_names, type, NULL);
}

static inline const char *heap_label_name(const heap_graph *graph, uint32_t label)
{
    return bp_intern_key(&graph->label_names, label, NULL);
}

/* Zeroed room for a large array that is not empty, and for a number for each node. bp_free() it. */
void *heap_allocate(size_t count, size_t item_size);
uint32_t *heap_allocate_numbers(const heap_graph *graph);

/* The shortest ways from the root. */
typedef struct {
    uint32_t *order;   /* the nodes, nearest first */
    uint32_t *parents; /* by node */
    uint32_t *edges;   /* by node: the one from its parent */
    size_t count;
} heap_tree;

/* Objects of the type, and edges with the label, lead only to what nothing else leads to. Either
 * may be HEAP_NONE. */
typedef struct {
    uint32_t type, label;
} heap_last_resort;

void heap_tree_init(heap_tree *tree, const heap_graph *graph, heap_last_resort last);
void heap_tree_fini(heap_tree *tree);

#endif
