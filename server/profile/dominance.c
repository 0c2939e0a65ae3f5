/* Dominators by the iterative method of Cooper, Harvey and Kennedy, and natural loops. */
#include "server/profile/dominance.h"

#include "server/support/units.h"

enum { STEPS_PER_LINK = 2048, VISITING = PROFILE_NONE - 1 };

typedef struct {
    dominance *result;
    profile_indexes order;       /* the reachable pieces, by rank */
    profile_indexes latest_into; /* for each piece, a link that leads to it */
    profile_indexes next_into;   /* for each link, another with the same end */
} analysis;

static void rank_pieces(analysis *work)
{
    const piece_graph *graph = work->result->graph;
    piece_place *places = work->result->places;
    profile_indexes path = {0}, finished = {0};
    uint32_t *followed = bp_allocate(NULL, graph->pieces.count * sizeof *followed);
    *bp_array_push(&path) = 0;
    places[0].rank = VISITING;
    while (path.count > 0) {
        uint32_t index = path.items[path.count - 1];
        const code_piece *piece = &graph->pieces.items[index];
        if (followed[index] == piece->link_count) {
            *bp_array_push(&finished) = path.items[--path.count];
            continue;
        }
        uint32_t link = piece->first_link + followed[index]++, next = graph->links.items[link].to;
        work->next_into.items[link] = work->latest_into.items[next];
        work->latest_into.items[next] = link;
        if (places[next].rank == PROFILE_NONE) {
            places[next].rank = VISITING;
            *bp_array_push(&path) = next;
        }
    }
    while (finished.count > 0) {
        places[finished.items[--finished.count]].rank = (uint32_t)work->order.count;
        *bp_array_push(&work->order) = finished.items[finished.count];
    }
    bp_free(NULL, followed);
    bp_array_fini(&path);
    bp_array_fini(&finished);
}

static uint32_t common_dominator(dominance *self, uint32_t left, uint32_t right)
{
    while (left != right && --self->steps_left > 0) {
        uint32_t *deeper = self->places[left].rank > self->places[right].rank ? &left : &right;
        *deeper = self->places[*deeper].dominator;
    }
    return left;
}

static bool improve_dominators(analysis *work)
{
    dominance *self = work->result;
    bool changed = false;
    for (size_t rank = 1; rank < work->order.count; rank++) {
        uint32_t index = work->order.items[rank], found = PROFILE_NONE;
        for (uint32_t link = work->latest_into.items[index]; link != PROFILE_NONE;
             link = work->next_into.items[link]) {
            uint32_t from = self->graph->links.items[link].from;
            self->steps_left--;
            if (self->places[from].dominator != PROFILE_NONE)
                found = found == PROFILE_NONE ? from : common_dominator(self, found, from);
        }
        changed |= found != self->places[index].dominator;
        self->places[index].dominator = found;
    }
    return changed;
}

static void number_tree(analysis *work)
{
    piece_place *places = work->result->places;
    uint32_t *used = bp_allocate(NULL, work->result->graph->pieces.count * sizeof *used);
    for (size_t rank = work->order.count; rank-- > 1;)
        places[places[work->order.items[rank]].dominator].size +=
            places[work->order.items[rank]].size;
    for (size_t rank = 1; rank < work->order.count; rank++) {
        piece_place *place = &places[work->order.items[rank]];
        place->preorder = places[place->dominator].preorder + 1 + used[place->dominator];
        used[place->dominator] += place->size;
    }
    bp_free(NULL, used);
}

/* Goes backwards from the links that return to the head. Inner loops have been marked before. */
static void mark_loop(analysis *work, uint32_t head, profile_indexes *seen_from,
                      profile_indexes *waiting)
{
    dominance *self = work->result;
    for (*bp_array_push(waiting) = head; waiting->count > 0;) {
        uint32_t index = waiting->items[--waiting->count];
        for (uint32_t number = work->latest_into.items[index];
             number != PROFILE_NONE && --self->steps_left > 0;
             number = work->next_into.items[number]) {
            const piece_link *link = &self->graph->links.items[number];
            if (!dominates(self, head, link->from) ||
                (index == head && link->kind == PROFILE_WAY_SAME_RUN))
                continue;
            self->places[head].loop = head;
            if (link->from == head || seen_from->items[link->from] == head)
                continue;
            seen_from->items[link->from] = head;
            if (self->places[link->from].loop == PROFILE_NONE)
                self->places[link->from].loop = head;
            *bp_array_push(waiting) = link->from;
        }
    }
}

/* From the links that return to the head or, if one of those has no count, from those that enter.
 * An error that its host did not see makes a link's count too high, so the head's own bounds it. */
static uint64_t count_repeats(const analysis *work, uint32_t head)
{
    const piece_graph *graph = work->result->graph;
    uint64_t returns = 0, entries = 0, all = graph->pieces.items[head].count;
    bool are_returns_known = true, are_entries_known = true;
    for (uint32_t number = work->latest_into.items[head]; number != PROFILE_NONE;
         number = work->next_into.items[number]) {
        const piece_link *link = &graph->links.items[number];
        bool returns_here = dominates(work->result, head, link->from);
        uint64_t *sum = returns_here ? &returns : &entries;
        *sum = units_sum(*sum, link->count);
        are_returns_known &= !(returns_here && link->is_bound);
        are_entries_known &= returns_here || !link->is_bound;
    }
    uint64_t rest = all > entries ? all - entries : 0;
    bool is_too_high = are_entries_known && all >= entries && returns > rest && all > 1;
    return are_returns_known && !is_too_high ? returns : rest;
}

static void mark_loops(analysis *work)
{
    profile_indexes seen_from = {0}, waiting = {0};
    profile_indexes_reset(&seen_from, work->result->graph->pieces.count);
    for (size_t rank = work->order.count; rank-- > 0;) {
        uint32_t piece = work->order.items[rank];
        mark_loop(work, piece, &seen_from, &waiting);
        if (work->result->places[piece].loop == piece)
            work->result->places[piece].repeats = count_repeats(work, piece);
    }
    bp_array_fini(&seen_from);
    bp_array_fini(&waiting);
}

bool dominance_init(dominance *self, const piece_graph *graph)
{
    *self = (dominance){.graph = graph, .steps_left = (int64_t)graph->links.count * STEPS_PER_LINK};
    if (graph->links.count == 0)
        return false;
    self->places = bp_allocate(NULL, graph->pieces.count * sizeof *self->places);
    for (size_t index = 0; index < graph->pieces.count; index++)
        self->places[index] = (piece_place){.rank = PROFILE_NONE,
                                            .dominator = index ? PROFILE_NONE : 0,
                                            .size = 1,
                                            .loop = PROFILE_NONE};
    analysis work = {.result = self};
    profile_indexes_reset(&work.latest_into, graph->pieces.count);
    profile_indexes_reset(&work.next_into, graph->links.count);
    rank_pieces(&work);
    while (self->steps_left > 0 && improve_dominators(&work))
        continue;
    if (self->steps_left > 0) {
        number_tree(&work);
        mark_loops(&work);
    }
    bp_array_fini(&work.order);
    bp_array_fini(&work.latest_into);
    bp_array_fini(&work.next_into);
    return self->steps_left > 0;
}

void dominance_fini(dominance *self)
{
    bp_free(NULL, self->places);
}
