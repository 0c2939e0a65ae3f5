#include "hosts/python/src/edges.h"

#include <opcode.h>

typedef struct {
    edge_list *edges;
    const flow_graph *graph;
    bool *in_expression; /* for each block: it starts inside a comprehension; NULL until needed */
    size_t table_position;
    handler_range range; /* the first that does not end before the block in hand */
    bool has_range;
    bool is_generator_expression;
    bool failed;
} edge_search;

static void add_edge(edge_search *search, uint32_t from, uint32_t to, bp_edge_kind kind)
{
    if (to >= search->graph->code.unit_count)
        return;
    edge_list *edges = search->edges;
    if (bp_array_reserve(edges, edges->count + 1))
        edges->items[edges->count++] = (bp_edge){from * UNIT_SIZE, to * UNIT_SIZE, kind};
    else
        search->failed = true;
}

/* A comprehension first saves its variables, and adds each element from below its iterators. From
 * 3.14, any() and its like become loops over a generator, which need no GET_ITER. */
static bool mark_comprehensions(edge_search *search)
{
    const flow_graph *graph = search->graph;
    int depth = 0, previous = NOP;
    search->in_expression = bp_allocate(NULL, graph->block_count);
    if (!search->in_expression)
        return false;
    for (uint32_t unit = 0; unit < graph->code.unit_count; unit = flow_unit_after(graph, unit)) {
        int opcode = flow_opcode_at(graph, unit);
        uint32_t block = graph->block_at[unit];
        int argument = graph->code.bytes[(size_t)unit * UNIT_SIZE + 1];
        if (block != NO_BLOCK && graph->blocks[block].first == unit)
            search->in_expression[block] |= depth > 0;
        if (block != NO_BLOCK && opcode == FOR_ITER && previous != GET_ITER)
            search->in_expression[block] = true;
        if (opcode == LOAD_FAST_AND_CLEAR && previous != opcode)
            depth++;
        if ((opcode == LIST_APPEND || opcode == SET_ADD || opcode == MAP_ADD) && argument > 1 &&
            depth > 0 && previous != FOR_ITER)
            depth--;
        if (opcode != MAKE_CELL && opcode != EXTENDED_ARG)
            previous = opcode;
    }
    return true;
}

/* Gives the handler of the block's last instruction, or NO_UNIT. */
static uint32_t add_handlers(edge_search *search, const flow_block *block)
{
    handler_range *range = &search->range;
    while (search->has_range && range->first <= block->last.unit) {
        if (range->end > block->first)
            add_edge(search, Py_MAX(range->first, block->first), range->target, BP_EDGE_ERROR);
        if (range->end > block->last.unit)
            return range->target;
        search->has_range =
            bytecode_next_handler(&search->graph->code, &search->table_position, range);
    }
    return NO_UNIT;
}

static bool repeats_expression(edge_search *search, uint32_t target)
{
    if (search->is_generator_expression ||
        bytecode_decode(&search->graph->code, target).kind == STEP_SEND)
        return true;
    search->failed |= !search->in_expression && !mark_comprehensions(search);
    return search->in_expression && search->in_expression[search->graph->block_at[target]];
}

static void add_jump(edge_search *search, const instruction *jump)
{
    if (jump->target == NO_UNIT)
        return;
    bool same_run = jump->target <= jump->unit && repeats_expression(search, jump->target);
    add_edge(search, jump->unit, jump->target, same_run ? BP_EDGE_SAME_RUN : BP_EDGE_FLOW);
}

/* `async for` has no branch: it gets an item by the send, and ends by an exception there. */
static void add_send(edge_search *search, const instruction *send, uint32_t handler)
{
    bool is_loop = handler != NO_UNIT &&
                   bytecode_decode(&search->graph->code, handler).opcode == END_ASYNC_FOR;
    add_edge(search, send->unit, send->next, BP_EDGE_FLOW);
    add_edge(search, send->unit, send->target, is_loop ? BP_EDGE_ARM : BP_EDGE_FLOW);
    if (is_loop)
        add_edge(search, send->unit, handler, BP_EDGE_ARM);
}

static void add_block(edge_search *search, uint32_t number)
{
    const flow_block *block = &search->graph->blocks[number];
    uint32_t handler = add_handlers(search, block);
    if (flow_has_arms(block)) {
        for (const flow_arm *arm = block->arms; arm < block->arms + FLOW_ARMS; arm++)
            add_edge(search, block->last.unit, arm->unit,
                     arm->counter ? BP_EDGE_ARM_PROBED : BP_EDGE_ARM);
        return;
    }
    const instruction *last = &block->last;
    if (last->kind == STEP_JUMP)
        add_jump(search, last);
    else if (last->kind == STEP_SEND)
        add_send(search, last, handler);
    else
        add_edge(search, last->unit, last->next, BP_EDGE_FLOW);
}

bool edges_list(edge_list *edges, const flow_graph *graph, bool is_generator_expression)
{
    edge_search search = {edges, graph, .is_generator_expression = is_generator_expression};
    if (!bp_array_reserve(edges, 3 * (size_t)graph->block_count))
        return false;
    search.has_range = bytecode_next_handler(&graph->code, &search.table_position, &search.range);
    for (uint32_t block = 0; block < graph->block_count; block++)
        add_block(&search, block);
    bp_free(NULL, search.in_expression);
    return !search.failed;
}
