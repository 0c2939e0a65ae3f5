/* Lengauer and Tarjan's algorithm with path compression, without recursion. Arrays whose uses do
 * not overlap in time share their memory. */
#include "server/heap/dominators.h"

typedef struct {
    uint32_t count;
    /* The parent in the depth-first tree; once a node is done, an ancestor of it. */
    uint32_t *ancestors;
    uint32_t *semidominators;
    /* Until a node is done, the first whose semidominator it is, or 0. Then the node with the
     * lowest semidominator on the way to its entry in `ancestors`. */
    uint32_t *best;
    /* The next with the same semidominator; then the dominator, or a node that has the same one. */
    uint32_t *dominators;
    uint32_t *first_referrers; /* but for the parent */
    uint32_t *referrers;
    heap_numbers way;
} search;

static void rank_nodes(search *self, const heap_graph *graph, uint32_t *nodes, uint32_t *ranks)
{
    uint32_t *next_edges = self->best;
    uint32_t rank = 0;
    nodes[0] = graph->root;
    next_edges[0] = graph->first_edges.items[graph->root];
    for (self->count = 1;;) {
        if (next_edges[rank] == graph->first_edges.items[nodes[rank] + 1]) {
            next_edges[rank] = 0;
            if (rank == 0)
                return;
            rank = self->ancestors[rank];
            continue;
        }
        uint32_t target = graph->targets.items[next_edges[rank]++];
        if (ranks[target] != 0)
            continue;
        self->ancestors[self->count] = rank;
        ranks[target] = rank = self->count++;
        nodes[rank] = target;
        next_edges[rank] = graph->first_edges.items[target];
    }
}

/* Counts each node's referrers, or with `referrers` files them from the end of its run. */
static void visit_referrers(search *self, const heap_graph *graph, const uint32_t *ranks)
{
    for (uint32_t node = 0; node <= graph->root; node++) {
        const uint32_t *first = &graph->first_edges.items[node];
        for (uint32_t edge = first[0]; edge < first[1]; edge++) {
            uint32_t target = ranks[graph->targets.items[edge]];
            if (self->ancestors[target] == ranks[node] || target == ranks[node])
                continue;
            if (self->referrers)
                self->referrers[--self->first_referrers[target]] = ranks[node];
            else
                self->first_referrers[target]++;
        }
    }
}

static void list_referrers(search *self, const heap_graph *graph, const uint32_t *ranks)
{
    visit_referrers(self, graph, ranks);
    for (uint32_t rank = 1; rank <= self->count; rank++)
        self->first_referrers[rank] += self->first_referrers[rank - 1];
    self->referrers =
        bp_allocate(NULL, ((size_t)self->first_referrers[self->count] + 1) * sizeof(uint32_t));
    visit_referrers(self, graph, ranks);
}

/* The node with the lowest semidominator from `rank` up, among those ranked after `current`. */
static uint32_t evaluate(search *self, uint32_t rank, uint32_t current)
{
    uint32_t *ancestors = self->ancestors, *best = self->best;
    for (uint32_t step = rank; ancestors[step] > current; step = ancestors[step])
        *bp_array_push(&self->way) = step;
    while (self->way.count > 0) {
        uint32_t step = self->way.items[--self->way.count];
        uint32_t above = ancestors[step];
        if (self->semidominators[best[above]] < self->semidominators[best[step]])
            best[step] = best[above];
        ancestors[step] = ancestors[above];
    }
    return best[rank];
}

static void settle_those_waiting(search *self, uint32_t current)
{
    for (uint32_t rank = self->best[current], next; rank != 0; rank = next) {
        next = self->dominators[rank];
        uint32_t lowest = evaluate(self, rank, current);
        self->dominators[rank] = self->semidominators[lowest] < current ? lowest : current;
    }
}

static void find_semidominator(search *self, uint32_t current)
{
    uint32_t lowest = self->ancestors[current];
    const uint32_t *first = &self->first_referrers[current];
    for (uint32_t index = first[0]; index < first[1]; index++) {
        uint32_t rank = self->referrers[index];
        rank = rank < current ? rank : self->semidominators[evaluate(self, rank, current)];
        lowest = rank < lowest ? rank : lowest;
    }
    self->semidominators[current] = lowest;
    self->best[current] = current;
    self->dominators[current] = self->best[lowest];
    self->best[lowest] = current;
}

void heap_dominators_init(heap_dominators *result, const heap_graph *graph)
{
    size_t length = (size_t)graph->root + 2;
    uint32_t *answers = heap_allocate(2 * length, sizeof *answers);
    *result =
        (heap_dominators){answers, answers + length, heap_allocate(4 * length, sizeof *answers)};
    search self = {.ancestors = result->spare,
                   .semidominators = result->spare + length,
                   .best = result->spare + 2 * length,
                   .dominators = result->dominators,
                   .first_referrers = result->spare + 3 * length};
    uint32_t *ranks = self.semidominators;
    rank_nodes(&self, graph, result->nodes, ranks);
    list_referrers(&self, graph, ranks);
    for (uint32_t current = self.count - 1; current > 0; current--) {
        settle_those_waiting(&self, current);
        find_semidominator(&self, current);
    }
    settle_those_waiting(&self, 0);
    for (uint32_t rank = 1; rank < self.count; rank++)
        if (self.dominators[rank] != self.semidominators[rank])
            self.dominators[rank] = self.dominators[self.dominators[rank]];
    bp_free(NULL, self.referrers);
    bp_array_fini(&self.way);
}

void heap_dominators_fini(heap_dominators *result)
{
    bp_free(NULL, result->nodes);
    bp_free(NULL, result->spare);
}
