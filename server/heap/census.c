#include "server/heap/census.h"

#include "server/heap/dominators.h"
#include "server/support/format.h"

/* Lays the dominator tree out so that each subtree is a run of places, which starts with its top.
 * Fills in the node at each place, and the end of its run. */
static void lay_out(const heap_dominators *tree, const heap_graph *graph, uint32_t *nodes,
                    uint32_t *ends)
{
    uint32_t *spaces = tree->spare; /* a subtree's size, then its next free place */
    memset(spaces, 0, ((size_t)graph->root + 1) * sizeof *spaces);
    for (uint32_t rank = graph->root; rank > 0; rank--)
        spaces[tree->dominators[rank]] += ++spaces[rank];
    spaces[0] = 0;
    for (uint32_t rank = 1; rank <= graph->root; rank++) {
        uint32_t place = spaces[tree->dominators[rank]];
        nodes[place] = tree->nodes[rank];
        ends[place] = spaces[tree->dominators[rank]] += spaces[rank];
        spaces[rank] = place + 1;
    }
}

/* An object adds what it retains unless one of its type dominates it. */
static void add_retained(heap_amounts *by_type, const heap_graph *graph)
{
    heap_dominators tree;
    heap_dominators_init(&tree, graph);
    uint32_t *nodes = tree.spare + graph->root + 1;
    uint32_t *ends = nodes + graph->root + 1;
    lay_out(&tree, graph, nodes, ends);
    /* The tree's two lists are done with, and together they hold this one. */
    uint64_t *bytes_before = memset(tree.nodes, 0, sizeof(uint64_t));
    for (uint32_t place = 0; place < graph->root; place++)
        bytes_before[place + 1] = bytes_before[place] + heap_size(graph, nodes[place]);
    uint32_t *covered = bp_allocate(NULL, graph->type_names.count * sizeof(uint32_t));
    for (uint32_t place = 0; place < graph->root; place++) {
        uint32_t type = graph->types.items[nodes[place]];
        if (place < covered[type])
            continue;
        covered[type] = ends[place];
        by_type[type].retained_bytes += bytes_before[ends[place]] - bytes_before[place];
    }
    bp_free(NULL, covered);
    heap_dominators_fini(&tree);
}

static int compare_by_bytes(const void *left, const void *right)
{
    const heap_row *first = left, *second = right;
    int order = BP_COMPARE((int64_t)(second->now.bytes - second->base.bytes),
                           (int64_t)(first->now.bytes - first->base.bytes));
    return order ? order : strcmp(first->name, second->name);
}

static int compare_by_retained(const void *left, const void *right)
{
    const heap_row *first = left, *second = right;
    int order = BP_COMPARE((int64_t)(second->now.retained_bytes - second->base.retained_bytes),
                           (int64_t)(first->now.retained_bytes - first->base.retained_bytes));
    return order ? order : compare_by_bytes(left, right);
}

void heap_census_init(heap_census *census, const heap_graph *graph)
{
    *census = (heap_census){.total.now.objects = graph->root};
    if (graph->incomplete)
        census->incomplete = bp_copy_string(NULL, graph->incomplete);
    heap_amounts *by_type = bp_allocate(NULL, graph->type_names.count * sizeof *by_type);
    for (uint32_t node = 0; node < graph->root; node++) {
        by_type[graph->types.items[node]].objects++;
        by_type[graph->types.items[node]].bytes += heap_size(graph, node);
    }
    add_retained(by_type, graph);
    for (uint32_t type = 0; type < graph->type_names.count; type++) {
        census->total.now.bytes += by_type[type].bytes;
        if (by_type[type].objects > 0)
            *bp_array_push(&census->rows) =
                (heap_row){bp_copy_string(NULL, heap_type_name(graph, type)), .now = by_type[type]};
    }
    bp_free(NULL, by_type);
    bp_array_sort(&census->rows, compare_by_bytes);
}

void heap_census_fini(heap_census *census)
{
    for (size_t index = 0; index < census->rows.count; index++)
        bp_free(NULL, census->rows.items[index].name);
    bp_array_fini(&census->rows);
    bp_free(NULL, census->incomplete);
}

void heap_census_compare(heap_census *census, const heap_census *base)
{
    bp_intern names = {0};
    for (size_t index = 0; index < census->rows.count; index++) {
        const char *name = census->rows.items[index].name;
        bp_intern_add(&names, name, strlen(name), NULL);
    }
    for (size_t index = 0; index < base->rows.count; index++) {
        const heap_row *earlier = &base->rows.items[index];
        uint32_t row = bp_intern_add(&names, earlier->name, strlen(earlier->name), NULL);
        if (row == census->rows.count)
            bp_array_push(&census->rows)->name = bp_copy_string(NULL, earlier->name);
        census->rows.items[row].base = earlier->now;
    }
    bp_intern_fini(&names);
    census->total.base = base->total.now;
    census->has_base = true;
    if (base->incomplete && !census->incomplete)
        census->incomplete = format_text("in the base, %s", base->incomplete);
    bp_array_sort(&census->rows, compare_by_bytes);
}

void heap_census_sort_by_retained(heap_census *census)
{
    bp_array_sort(&census->rows, compare_by_retained);
}
