/* A function's code cut into pieces, each within one block and on one line, with how often each was
 * reached and the links between them. Lines and branches are worked out from this. */
#ifndef SERVER_PROFILE_PIECES_H
#define SERVER_PROFILE_PIECES_H

#include "server/profile/profile.h"

typedef struct {
    uint32_t offset;
    uint32_t line;
    uint64_t count; /* of its first instruction */
    uint32_t first_link;
    uint32_t link_count;
    bool starts_block;
    bool under_way; /* a frame was in it as the recording began */
} code_piece;

typedef struct {
    uint32_t from;
    uint32_t to;
    profile_way_kind kind;
    uint64_t count; /* of an arm, or of the only way on; otherwise an upper bound */
    bool is_bound;
} piece_link;

typedef struct {
    BP_ARRAY(code_piece) pieces; /* by rising offset */
    BP_ARRAY(piece_link) links;  /* by rising origin; none if the host gave no flow graph */
} piece_graph;

/* The first gives the pieces, and the second adds the links. */
void piece_graph_init(piece_graph *graph, const profile_function *function);
void piece_graph_link(piece_graph *graph, const profile_function *function);
void piece_graph_fini(piece_graph *graph);

/* As in most functions: whatever entered a block got to its end, so its pieces have its count. */
bool piece_blocks_are_whole(const profile_function *function);

#endif
