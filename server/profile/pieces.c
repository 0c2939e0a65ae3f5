#include "server/profile/pieces.h"

#include "server/support/units.h"

/* Goes through a function's code by rising offset, knowing how often each place was reached. */
typedef struct {
    const profile_function *function;
    size_t next_block;
    size_t next_exit, next_entry, next_unfinished;
    size_t next_way, next_arm;
    uint32_t start; /* of the block, or the waypoint in it, that was passed last */
    uint64_t entered;
    uint64_t left;
} code_walk;

static uint64_t less_by(uint64_t count, uint64_t part)
{
    return part < count ? count - part : 0;
}

/* Passes the places before `end`, and adds up those from `start` on. */
static uint64_t pass_places(const profile_places *places, size_t *next, uint32_t start,
                            uint64_t end)
{
    uint64_t sum = 0;
    for (; *next < places->count && places->items[*next].offset < end; ++*next)
        if (places->items[*next].offset >= start)
            sum = units_sum(sum, places->items[*next].count);
    return sum;
}

static void pass_waypoints(code_walk *walk, uint32_t offset)
{
    const profile_function *function = walk->function;
    for (; walk->next_way < function->flow.count; walk->next_way++) {
        const profile_way *way = &function->flow.items[walk->next_way];
        if (way->from_offset > offset)
            break;
        if (way->kind == PROFILE_WAY_WAYPOINT && way->from_offset > walk->start) {
            walk->start = way->from_offset;
            walk->entered = function->arm_counts.items[walk->next_arm];
            walk->left = 0;
        }
        walk->next_arm += way->kind >= PROFILE_WAY_ARM_PROBED;
    }
}

/* How often the instruction at `offset` began or, if `through`, was got past. */
static uint64_t walk_to(code_walk *walk, uint32_t offset, bool through)
{
    const profile_function *function = walk->function;
    while (walk->next_block < function->blocks.count &&
           function->blocks.items[walk->next_block].offset <= offset) {
        walk->start = function->blocks.items[walk->next_block].offset;
        walk->entered = function->blocks.items[walk->next_block++].count;
        walk->left = 0;
    }
    pass_waypoints(walk, offset);
    uint32_t start = walk->start;
    uint64_t end = (uint64_t)offset + through;
    walk->left =
        units_sum(walk->left, pass_places(&function->early_exits, &walk->next_exit, start, end));
    walk->entered = units_sum(walk->entered,
                              pass_places(&function->late_entries, &walk->next_entry, start, end));
    walk->left = units_sum(walk->left,
                           pass_places(&function->unfinished, &walk->next_unfinished, start, end));
    return less_by(walk->entered, walk->left);
}

bool piece_blocks_are_whole(const profile_function *function)
{
    for (size_t index = 0; function->arm_counts.count > 0 && index < function->flow.count; index++)
        if (function->flow.items[index].kind == PROFILE_WAY_WAYPOINT)
            return false;
    return function->early_exits.count + function->late_entries.count +
               function->unfinished.count ==
           0;
}

static void cut_pieces(piece_graph *graph, const profile_function *function)
{
    code_walk walk = {.function = function};
    size_t block = 0, entry = 0;
    uint32_t line = 0;
    (void)bp_array_reserve(&graph->pieces, function->blocks.count + function->lines.count);
    while (block < function->blocks.count || entry < function->lines.count) {
        uint32_t offset =
            block < function->blocks.count ? function->blocks.items[block].offset : UINT32_MAX;
        bool starts_block =
            block < function->blocks.count &&
            (entry == function->lines.count || offset <= function->lines.items[entry].offset);
        if (!starts_block)
            offset = function->lines.items[entry].offset;
        block += starts_block;
        /* Of several entries at one offset, each gets a piece. */
        if (entry < function->lines.count && function->lines.items[entry].offset == offset)
            line = function->lines.items[entry++].line;
        *bp_array_push(&graph->pieces) = (code_piece){.offset = offset,
                                                      .line = line,
                                                      .count = walk_to(&walk, offset, false),
                                                      .starts_block = starts_block};
    }
}

/* The last piece that starts at or before the offset, or else the first. */
static uint32_t piece_at(const piece_graph *graph, uint32_t offset)
{
    size_t low = 0;
    for (size_t high = graph->pieces.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (graph->pieces.items[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? (uint32_t)low - 1 : 0;
}

typedef struct {
    piece_graph *graph;
    code_walk walk;
    size_t next_way;
    size_t next_arm;
} linker;

/* Links the ways that leave one instruction. Tells whether control goes on by them alone. */
static bool link_instruction(linker *work, uint32_t from)
{
    const profile_function *function = work->walk.function;
    piece_graph *graph = work->graph;
    uint32_t offset = function->flow.items[work->next_way].from_offset;
    uint64_t passed = walk_to(&work->walk, offset, true), rest = passed;
    size_t remainder = SIZE_MAX;
    size_t first = graph->links.count, ways_on = 0;
    for (; work->next_way < function->flow.count &&
           function->flow.items[work->next_way].from_offset == offset;
         work->next_way++) {
        const profile_way *way = &function->flow.items[work->next_way];
        piece_link link = {from, piece_at(graph, way->to_offset), way->kind, passed,
                           .is_bound = way->kind < PROFILE_WAY_ARM};
        if (way->kind >= PROFILE_WAY_ARM_PROBED)
            link.count = function->arm_counts.items[work->next_arm++];
        else if (way->kind == PROFILE_WAY_ARM)
            link.count = graph->pieces.items[link.to].count;
        if (way->kind == PROFILE_WAY_WAYPOINT)
            continue;
        if (way->kind == PROFILE_WAY_ARM_REST && !function->covered)
            remainder = graph->links.count;
        else if (way->kind >= PROFILE_WAY_ARM)
            rest = less_by(rest, link.count);
        ways_on += way->kind != PROFILE_WAY_ERROR;
        *bp_array_push(&graph->links) = link;
    }
    if (remainder != SIZE_MAX)
        graph->links.items[remainder].count = rest;
    for (size_t index = first; ways_on == 1 && index < graph->links.count; index++)
        graph->links.items[index].is_bound = graph->links.items[index].kind == PROFILE_WAY_ERROR;
    return ways_on > 0;
}

void piece_graph_link(piece_graph *graph, const profile_function *function)
{
    if (function->flow.count == 0 && function->blocks.count != 1)
        return;
    linker work = {.graph = graph, .walk.function = function};
    for (uint32_t index = 0; index < graph->pieces.count; index++) {
        code_piece *piece = &graph->pieces.items[index];
        bool is_last = index + 1 == graph->pieces.count, ends_block = false;
        piece->first_link = (uint32_t)graph->links.count;
        while (work.next_way < function->flow.count &&
               (is_last || function->flow.items[work.next_way].from_offset < piece[1].offset))
            ends_block |= link_instruction(&work, index);
        if (!ends_block && !is_last && !piece[1].starts_block)
            *bp_array_push(&graph->links) =
                (piece_link){index, index + 1, PROFILE_WAY_FLOW, piece[1].count, false};
        piece->link_count = (uint32_t)graph->links.count - piece->first_link;
    }
}

void piece_graph_init(piece_graph *graph, const profile_function *function)
{
    *graph = (piece_graph){0};
    cut_pieces(graph, function);
    for (size_t index = 0; graph->pieces.count > 0 && index < function->late_entries.count;
         index++) {
        const profile_early_exit *entry = &function->late_entries.items[index];
        graph->pieces.items[piece_at(graph, entry->offset)].under_way |= entry->count > 0;
    }
}

void piece_graph_fini(piece_graph *graph)
{
    bp_array_fini(&graph->pieces);
    bp_array_fini(&graph->links);
}
