/* Which pieces lie on every way to another, and which loop each is in. */
#ifndef SERVER_PROFILE_DOMINANCE_H
#define SERVER_PROFILE_DOMINANCE_H

#include "server/profile/pieces.h"

typedef struct {
    uint32_t rank;      /* in reverse postorder; PROFILE_NONE if the entry does not lead here */
    uint32_t dominator; /* the nearest; the entry's is itself */
    uint32_t preorder;  /* in the tree of dominators */
    uint32_t size;      /* of its subtree there */
    uint32_t loop;      /* the head of its innermost loop, which may be itself, or PROFILE_NONE */
    uint64_t repeats;   /* of a loop's head: how often control came back to it */
} piece_place;

typedef struct {
    const piece_graph *graph;
    piece_place *places; /* one for each piece */
    int64_t steps_left;  /* bounds the time that a made-up graph can take */
} dominance;

/* False if the graph has no links or takes too many steps. Call dominance_fini() either way. */
bool dominance_init(dominance *self, const piece_graph *graph);
void dominance_fini(dominance *self);

/* Both must be reachable. A piece dominates itself. */
static inline bool dominates(const dominance *self, uint32_t above, uint32_t below)
{
    return self->places[below].preorder - self->places[above].preorder < self->places[above].size;
}

#endif
