#include "server/heap/graph.h"

#include <sys/mman.h>

#define HUGE_PAGE_BYTES ((size_t)2 << 20)

heap_graph *heap_graph_create(void)
{
    heap_graph *graph = bp_allocate(NULL, sizeof *graph);
    bp_intern_add(&graph->label_names, "", 0, NULL);
    return graph;
}

void heap_graph_destroy(heap_graph *graph)
{
    if (!graph)
        return;
    heap_numbers *lists[] = {&graph->types, &graph->sizes, &graph->first_edges, &graph->targets,
                             &graph->labels};
    for (size_t index = 0; index < BP_COUNT_OF(lists); index++)
        bp_array_fini(lists[index]);
    bp_map_fini(&graph->large_sizes);
    bp_intern_fini(&graph->type_names);
    bp_intern_fini(&graph->label_names);
    bp_free(NULL, graph->incomplete);
    bp_free(NULL, graph);
}

void heap_mark_incomplete(heap_graph *graph, const char *reason)
{
    if (!graph->incomplete)
        graph->incomplete = bp_copy_string(NULL, reason);
}

/* Faults on small pages would take a third of the time. */
void *heap_allocate(size_t count, size_t item_size)
{
    uint8_t *bytes = bp_reallocate(NULL, NULL, count, item_size);
    size_t size = count * item_size;
    size_t skipped = -(uintptr_t)bytes % HUGE_PAGE_BYTES;
    if (size > skipped + HUGE_PAGE_BYTES)
        madvise(bytes + skipped, (size - skipped) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES,
                MADV_HUGEPAGE);
    return memset(bytes, 0, size);
}

uint32_t *heap_allocate_numbers(const heap_graph *graph)
{
    return heap_allocate((size_t)graph->root + 2, sizeof(uint32_t));
}

/* Gives whether it left out an edge for having the label `skipped`. */
static bool add_children(heap_tree *tree, const heap_graph *graph, uint32_t node, uint32_t skipped)
{
    const uint32_t *first = &graph->first_edges.items[node];
    bool has_skipped = false;
    for (uint32_t edge = first[0]; edge < first[1]; edge++) {
        uint32_t target = graph->targets.items[edge];
        if (tree->parents[target] != HEAP_NONE)
            continue;
        if (heap_label(graph, edge) == skipped) {
            has_skipped = true;
            continue;
        }
        tree->parents[target] = node;
        tree->edges[target] = edge;
        tree->order[tree->count++] = target;
    }
    return has_skipped;
}

void heap_tree_init(heap_tree *tree, const heap_graph *graph, heap_last_resort last)
{
    *tree = (heap_tree){heap_allocate_numbers(graph), heap_allocate_numbers(graph),
                        heap_allocate_numbers(graph), .count = 1};
    memset(tree->parents, 0xFF, graph->root * sizeof(uint32_t));
    tree->order[0] = tree->parents[graph->root] = graph->root;
    heap_numbers postponed = {0};
    for (size_t next = 0, next_postponed = 0; next < tree->count; next++) {
        uint32_t node = tree->order[next];
        if ((last.type != HEAP_NONE && graph->types.items[node] == last.type) ||
            add_children(tree, graph, node, last.label))
            *bp_array_push(&postponed) = node;
        while (next + 1 == tree->count && next_postponed < postponed.count)
            add_children(tree, graph, postponed.items[next_postponed++], HEAP_NONE);
    }
    bp_array_fini(&postponed);
}

void heap_tree_fini(heap_tree *tree)
{
    bp_free(NULL, tree->order);
    bp_free(NULL, tree->parents);
    bp_free(NULL, tree->edges);
}
