#include "server/heap/rooting.h"

typedef enum { UNSEEN, HAS_REFERRER, ROOTED, ADOPTED } node_state;

/* Gives how many nodes it marked. */
static size_t mark_from(const heap_graph *graph, uint32_t start, uint8_t *states, node_state mark,
                        uint32_t *pending)
{
    size_t marked = 0;
    states[start] = mark;
    pending[0] = start;
    for (size_t count = 1; count > 0; marked++) {
        const uint32_t *first = &graph->first_edges.items[pending[--count]];
        for (uint32_t edge = first[0]; edge < first[1]; edge++) {
            uint32_t target = graph->targets.items[edge];
            if (states[target] < ROOTED) {
                states[target] = mark;
                pending[count++] = target;
            }
        }
    }
    return marked;
}

static void cut_off_from_rooted(heap_graph *graph, uint8_t *states)
{
    uint32_t *first_edges = graph->first_edges.items;
    uint32_t kept = 0, kept_labels = 0;
    for (uint32_t node = 0; node <= graph->root; node++) {
        uint32_t edge = first_edges[node];
        first_edges[node] = kept;
        for (; edge < first_edges[node + 1]; edge++) {
            uint32_t target = graph->targets.items[edge];
            if (states[node] != ROOTED && states[target] == ROOTED)
                continue;
            if (states[target] == UNSEEN && target != node)
                states[target] = HAS_REFERRER;
            if (edge >= graph->first_labelled)
                graph->labels.items[kept_labels++] = heap_label(graph, edge);
            graph->targets.items[kept++] = target;
        }
    }
    graph->targets.count = kept;
    graph->labels.count = kept_labels;
    graph->first_labelled = kept - kept_labels;
}

/* First those that nothing refers to, and then one of each cycle that is left. */
static void adopt(heap_graph *graph, uint8_t *states, uint32_t *pending)
{
    uint32_t label = bp_intern_add(&graph->label_names, HEAP_UNROOTED, strlen(HEAP_UNROOTED), NULL);
    for (int state = UNSEEN; state <= HAS_REFERRER; state++) {
        for (uint32_t node = 0; node < graph->root; node++) {
            if (states[node] != state)
                continue;
            mark_from(graph, node, states, ADOPTED, pending);
            *bp_array_push(&graph->targets) = node;
            *bp_array_push(&graph->labels) = label;
        }
    }
    graph->first_edges.items[graph->root + 1] = (uint32_t)graph->targets.count;
}

void heap_root_the_rest(heap_graph *graph)
{
    uint8_t *states = bp_allocate(NULL, (size_t)graph->root + 1);
    uint32_t *pending = bp_reallocate(NULL, NULL, (size_t)graph->root + 2, sizeof *pending);
    if (mark_from(graph, graph->root, states, ROOTED, pending) <= graph->root) {
        cut_off_from_rooted(graph, states);
        adopt(graph, states, pending);
    }
    bp_free(NULL, pending);
    bp_free(NULL, states);
}
