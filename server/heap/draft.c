#include "server/heap/draft.h"

#include <sys/param.h>

#include "base/hash.h"
#include "server/heap/rooting.h"

#define LARGEST_SIZE (UINT64_C(1) << 40)

enum { PAGE_BITS = 12, ALIGNMENT_BITS = 4, FETCH_DISTANCE = 32 };

bool heap_draft_reserve(heap_draft *draft, size_t nodes, size_t edges)
{
    heap_graph *graph = draft->graph;
    nodes += draft->addresses.count;
    edges += draft->targets.count;
    return nodes <= HEAP_MAX_ITEMS && edges + draft->links.count <= HEAP_MAX_ITEMS &&
           bp_array_reserve(&draft->addresses, nodes) && bp_array_reserve(&draft->targets, edges) &&
           bp_array_reserve(&graph->types, nodes + 1) &&
           bp_array_reserve(&graph->sizes, nodes + 1) &&
           bp_array_reserve(&graph->first_edges, nodes + 2);
}

void heap_draft_add_node(heap_draft *draft, uint64_t address, uint64_t size, uint32_t type,
                         uint64_t edge_count)
{
    heap_graph *graph = draft->graph;
    size_t node = draft->addresses.count++;
    draft->addresses.items[node] = address;
    graph->types.items[node] = type;
    graph->sizes.items[node] = (uint32_t)MIN(size, UINT32_MAX);
    graph->first_edges.items[node] = (uint32_t)MIN(draft->promised_edges, HEAP_MAX_ITEMS);
    graph->types.count = graph->sizes.count = graph->first_edges.count = node + 1;
    draft->promised_edges += MIN(edge_count, HEAP_MAX_ITEMS);
    if (size >= UINT32_MAX)
        *bp_map_insert(&graph->large_sizes, node) = MIN(size, LARGEST_SIZE);
}

/* .NET names no fields, so labels take no room before there is one. */
void heap_draft_add_edge(heap_draft *draft, uint64_t target, uint32_t label)
{
    heap_numbers *labels = &draft->graph->labels;
    while (label != HEAP_NO_LABEL && labels->count < draft->targets.count)
        bp_array_push(labels);
    if (label != HEAP_NO_LABEL)
        *bp_array_push(labels) = label;
    draft->targets.items[draft->targets.count++] = target;
}

/* ---- From addresses to nodes ---- */

/* A chained hash table in which neighbours stay neighbours, since most edges are short. Entries are
 * one more than a node. */
typedef struct {
    const uint64_t *addresses;
    uint32_t *heads;
    uint32_t *next;
    size_t mask;
    uint64_t seed;
} address_index;

static uint32_t *head_of(const address_index *index, uint64_t address)
{
    uint64_t page = bp_hash_number((address >> PAGE_BITS) ^ index->seed);
    return &index->heads[(page + (address >> ALIGNMENT_BITS)) & index->mask];
}

static uint32_t find_node(const address_index *index, uint64_t address)
{
    uint32_t entry = *head_of(index, address);
    while (entry != 0 && index->addresses[entry - 1] != address)
        entry = index->next[entry - 1];
    return entry - 1;
}

static address_index index_addresses(const heap_draft *draft)
{
    size_t slots = 1 << PAGE_BITS;
    while (slots < draft->addresses.count)
        slots *= 2;
    address_index index = {draft->addresses.items, heap_allocate(slots, sizeof(uint32_t)),
                           heap_allocate_numbers(draft->graph), slots - 1, bp_hash_secret()};
    for (uint32_t node = 0; node < draft->addresses.count; node++) {
        if (node + FETCH_DISTANCE < draft->addresses.count)
            __builtin_prefetch(head_of(&index, index.addresses[node + FETCH_DISTANCE]));
        if (find_node(&index, index.addresses[node]) != HEAP_NONE)
            continue;
        uint32_t *head = head_of(&index, index.addresses[node]);
        index.next[node] = *head;
        *head = node + 1;
    }
    return index;
}

/* ---- Edges ---- */

typedef struct {
    uint32_t from, to, label, place;
} resolved_link;

typedef BP_ARRAY(resolved_link) link_list;

static int compare_links(const void *left, const void *right)
{
    const resolved_link *first = left, *second = right;
    return first->from != second->from ? BP_COMPARE(first->from, second->from)
                                       : BP_COMPARE(first->place, second->place);
}

/* Of two equally short paths the first is shown, and a static variable's name says the most. */
static link_list resolve_links(const heap_draft *draft, const address_index *index)
{
    link_list links = {0};
    for (uint32_t place = 0; place < draft->links.count; place++) {
        const heap_link *link = &draft->links.items[place];
        bool is_static = strncmp(heap_label_name(draft->graph, link->label), "static", 6) == 0;
        resolved_link resolved = {link->from ? find_node(index, link->from) : draft->graph->root,
                                  find_node(index, link->to), link->label,
                                  place + (is_static ? 0 : HEAP_MAX_ITEMS)};
        if (resolved.from != HEAP_NONE && resolved.to != HEAP_NONE)
            *bp_array_push(&links) = resolved;
    }
    bp_array_sort(&links, compare_links);
    return links;
}

static void put_edge(heap_graph *graph, uint32_t target, uint32_t label)
{
    if (target == HEAP_NONE)
        return;
    if (graph->labels.count == 0 && label == HEAP_NO_LABEL)
        graph->first_labelled++;
    else
        *bp_array_push(&graph->labels) = label;
    graph->targets.items[graph->targets.count++] = target;
}

static uint32_t find_target(const heap_draft *draft, const address_index *index, uint32_t edge)
{
    if (edge + FETCH_DISTANCE < draft->targets.count)
        __builtin_prefetch(head_of(index, draft->targets.items[edge + FETCH_DISTANCE]));
    return find_node(index, draft->targets.items[edge]);
}

static void resolve_edges(heap_draft *draft, const address_index *index)
{
    heap_graph *graph = draft->graph;
    link_list links = resolve_links(draft, index);
    heap_numbers labels = graph->labels;
    graph->labels = (heap_numbers){0};
    (void)bp_array_reserve(&graph->targets, draft->targets.count + links.count + 1);
    uint32_t *first_edges = graph->first_edges.items;
    first_edges[graph->root] = first_edges[graph->root + 1] =
        (uint32_t)MIN(draft->promised_edges, HEAP_MAX_ITEMS);
    for (uint32_t node = 0, link = 0; node <= graph->root; node++) {
        uint32_t edge = first_edges[node];
        uint64_t end = MIN(first_edges[node + 1], draft->targets.count);
        first_edges[node] = (uint32_t)graph->targets.count;
        for (; edge < end; edge++)
            put_edge(graph, find_target(draft, index, edge),
                     edge < labels.count ? labels.items[edge] : HEAP_NO_LABEL);
        for (; link < links.count && links.items[link].from == node; link++)
            put_edge(graph, links.items[link].to, links.items[link].label);
    }
    first_edges[graph->root + 1] = (uint32_t)graph->targets.count;
    graph->first_edges.count = graph->root + 2;
    bp_array_fini(&labels);
    bp_array_fini(&links);
}

heap_graph *heap_draft_finish(heap_draft *draft)
{
    static const char root_name[] = "(root)";
    heap_graph *graph = draft->graph;
    graph->root = (uint32_t)draft->addresses.count;
    (void)bp_array_reserve(&graph->first_edges, (size_t)graph->root + 2);
    *bp_array_push(&graph->types) =
        bp_intern_add(&graph->type_names, root_name, sizeof root_name - 1, NULL);
    bp_array_push(&graph->sizes);
    address_index index = index_addresses(draft);
    resolve_edges(draft, &index);
    bp_free(NULL, index.heads);
    bp_free(NULL, index.next);
    draft->graph = NULL;
    heap_draft_fini(draft);
    heap_root_the_rest(graph);
    return graph;
}

void heap_draft_fini(heap_draft *draft)
{
    heap_graph_destroy(draft->graph);
    draft->graph = NULL;
    bp_array_fini(&draft->addresses);
    bp_array_fini(&draft->targets);
    bp_array_fini(&draft->links);
}
