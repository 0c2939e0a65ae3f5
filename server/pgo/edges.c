/* The JIT counts only the edges outside a spanning tree of its own, and throws a method's profile
 * away if it lists any other. So this walks the flow graph exactly as the JIT does, and gives up
 * wherever the JIT's graph may differ from the IL's. */
#include "server/pgo/edges.h"

enum { OPCODE_LDNULL = 0x14, OPCODE_LDC_R8 = 0x23, OPCODE_BR_S = 0x2B, OPCODE_BR = 0x38 };
enum { OUTGOING, INCOMING, DIRECTIONS };

#define MAX_CLAUSES 256

/* The edges on one side of a block, whose counts add up to the block's. */
typedef struct {
    uint64_t rest;       /* the block's count, less the edges that are known */
    uint32_t open_count; /* how many are unknown */
    uint32_t open_xor;   /* of their indexes, which names the last one left */
} balance;

typedef struct {
    uint64_t count;
    pgo_flow flow;
    uint32_t first_edge;
    uint32_t edge_count;
    uint32_t references;
    uint32_t latest_source; /* one more than the index of the last block with an edge to it */
    bool is_root;           /* entered from outside the graph */
    bool marked;
    balance sides[DIRECTIONS];
} block;

typedef struct {
    uint32_t ends[DIRECTIONS]; /* the block that it leaves, and the one that it enters */
    uint64_t count;
} edge;

typedef struct {
    const pgo_body *body;
    block *blocks;
    BP_ARRAY(edge) edges;
    BP_ARRAY(uint32_t) stack;
    bool has_return;
    bool has_choice;
    bool unsure;
} graph;

static void add_edge(graph *self, uint32_t source, uint32_t target_offset)
{
    uint32_t target = pgo_body_find_block(self->body, target_offset);
    if (target == PGO_NO_BLOCK) {
        self->unsure = true;
        return;
    }
    block *entered = &self->blocks[target];
    entered->references++;
    /* A block's edges are added together, so a repeat is the latest one into its target. */
    if (entered->latest_source == source + 1)
        return;
    entered->latest_source = source + 1;
    *bp_array_push(&self->edges) = (edge){.ends = {source, target}};
    self->blocks[source].edge_count++;
}

static void end_block(graph *self, uint32_t index, const pgo_instruction *last, bool after_constant)
{
    block *ended = &self->blocks[index];
    ended->flow = last->flow;
    ended->first_edge = (uint32_t)self->edges.count;
    if (last->flow == PGO_FLOW_NEXT || last->flow == PGO_FLOW_CONDITIONAL)
        add_edge(self, index, last->end);
    for (uint32_t i = 0; i < pgo_instruction_target_count(last); i++)
        add_edge(self, index, pgo_instruction_target(last, i));
    if (last->flow == PGO_FLOW_SWITCH)
        add_edge(self, index, last->end);

    self->has_return |= last->flow == PGO_FLOW_RETURN;
    self->has_choice |= ended->edge_count > 1;
    /* The JIT folds a branch on a constant, and merges blocks over a branch to the next. */
    bool is_jump = last->opcode == OPCODE_BR || last->opcode == OPCODE_BR_S;
    bool is_test = last->flow == PGO_FLOW_CONDITIONAL || last->flow == PGO_FLOW_SWITCH;
    self->unsure |= is_test && (after_constant || ended->edge_count < 2);
    self->unsure |= is_jump && pgo_instruction_target(last, 0) == last->end;
}

/* How many values a conditional branch or a switch looks at. */
static unsigned operand_count(const pgo_instruction *test)
{
    bool is_short_unary = test->opcode == OPCODE_BR_S + 1 || test->opcode == OPCODE_BR_S + 2;
    bool is_long_unary = test->opcode == OPCODE_BR + 1 || test->opcode == OPCODE_BR + 2;
    return is_short_unary || is_long_unary || test->flow == PGO_FLOW_SWITCH ? 1 : 2;
}

static void build(graph *self)
{
    const pgo_body *body = self->body;
    uint32_t index = 0;
    unsigned constants = 0; /* how many were loaded just before */
    for (pgo_instruction instruction = {0}; pgo_instruction_next(body, &instruction);) {
        bool is_last = index + 1 == body->blocks.count;
        if (instruction.end == (is_last ? body->code.left : body->blocks.items[index + 1]))
            end_block(self, index++, &instruction, constants >= operand_count(&instruction));
        bool is_constant =
            instruction.opcode >= OPCODE_LDNULL && instruction.opcode <= OPCODE_LDC_R8;
        constants = is_constant ? constants + 1 : 0;
    }
}

static bool covers(uint32_t start, uint32_t size, uint32_t offset)
{
    return offset >= start && offset - start < size;
}

static bool has_plain_clauses(const pgo_body *body)
{
    if (body->clauses.count > MAX_CLAUSES)
        return false;
    for (size_t i = 0; i < body->clauses.count; i++) {
        const pgo_clause *outer = &body->clauses.items[i];
        if (outer->kind != PGO_CLAUSE_CATCH && outer->kind != PGO_CLAUSE_FINALLY)
            return false;
        for (size_t j = 0; j < body->clauses.count; j++) {
            uint32_t inner = body->clauses.items[j].try_offset;
            if (i != j && (covers(outer->try_offset, outer->try_size, inner) ||
                           covers(outer->handler_offset, outer->handler_size, inner)))
                return false;
        }
    }
    return true;
}

static void push(graph *self, uint32_t index)
{
    self->blocks[index].marked = true;
    *bp_array_push(&self->stack) = index;
}

static void add_root(graph *self, uint32_t offset)
{
    uint32_t index = pgo_body_find_block(self->body, offset);
    self->unsure |= self->blocks[index].is_root;
    self->blocks[index].is_root = true;
    self->blocks[index].references++;
}

static void emit(const graph *self, uint32_t source, uint32_t target_offset, uint64_t count,
                 pgo_counts *records)
{
    *bp_array_push(records) =
        (bp_pgo_count){true, self->body->blocks.items[source], target_offset, count};
}

static void visit_successors(graph *self, uint32_t index, bool sole_reference, pgo_counts *records)
{
    const block *source = &self->blocks[index];
    for (uint32_t i = source->edge_count; i-- > 0;) {
        const edge *way = &self->edges.items[source->first_edge + i];
        uint32_t target = way->ends[INCOMING];
        if ((self->blocks[target].references == 1) != sole_reference)
            continue;
        if (self->blocks[target].marked)
            emit(self, index, self->body->blocks.items[target], way->count, records);
        else
            push(self, target);
    }
}

static void visit(graph *self, uint32_t index, pgo_counts *records)
{
    const pgo_body *body = self->body;
    const block *visited = &self->blocks[index];
    if (visited->flow == PGO_FLOW_RETURN || (visited->flow == PGO_FLOW_THROW && !self->has_return))
        emit(self, index, 0, visited->count, records);
    for (size_t i = 0; visited->flow == PGO_FLOW_END_HANDLER && i < body->clauses.count; i++) {
        const pgo_clause *clause = &body->clauses.items[i];
        if (covers(clause->handler_offset, clause->handler_size, body->blocks.items[index]))
            emit(self, index, clause->handler_offset, visited->count, records);
    }
    visit_successors(self, index, true, records);
    visit_successors(self, index, false, records);
}

/* Fixes the one unknown edge of a side, and queues the blocks at its ends. */
static void settle_edge(graph *self, const balance *side)
{
    uint32_t index = side->open_xor;
    edge *way = &self->edges.items[index];
    way->count = side->rest;
    for (unsigned direction = 0; direction < DIRECTIONS; direction++) {
        balance *touched = &self->blocks[way->ends[direction]].sides[direction];
        self->unsure |= way->count > touched->rest;
        touched->rest -= way->count;
        touched->open_count--;
        touched->open_xor ^= index;
        *bp_array_push(&self->stack) = way->ends[direction];
    }
}

static void open_balances(graph *self)
{
    for (uint32_t i = 0; i < self->body->blocks.count; i++) {
        block *each = &self->blocks[i];
        each->sides[OUTGOING].rest = each->sides[INCOMING].rest = each->count;
        *bp_array_push(&self->stack) = i;
    }
    for (uint32_t i = 0; i < self->edges.count; i++) {
        const uint32_t *ends = self->edges.items[i].ends;
        /* An edge from or to a block that never ran is known to be 0. */
        if (self->blocks[ends[OUTGOING]].count == 0 || self->blocks[ends[INCOMING]].count == 0)
            continue;
        for (unsigned direction = 0; direction < DIRECTIONS; direction++) {
            self->blocks[ends[direction]].sides[direction].open_count++;
            self->blocks[ends[direction]].sides[direction].open_xor ^= i;
        }
    }
}

/* Finds every edge's count by conservation of flow. An exception that left a block in the middle
 * breaks that, and shows as a side that does not add up. */
static void solve(graph *self)
{
    open_balances(self);
    while (self->stack.count > 0 && !self->unsure) {
        const block *next = &self->blocks[self->stack.items[--self->stack.count]];
        if (next->sides[OUTGOING].open_count == 1)
            settle_edge(self, &next->sides[OUTGOING]);
        if (next->sides[INCOMING].open_count == 1 && !next->is_root)
            settle_edge(self, &next->sides[INCOMING]);
    }
    for (size_t i = 0; i < self->body->blocks.count; i++) {
        const block *each = &self->blocks[i];
        self->unsure |= each->sides[OUTGOING].open_count > 0;
        self->unsure |= each->edge_count > 0 && each->sides[OUTGOING].rest > 0;
        self->unsure |= !each->is_root && each->sides[INCOMING].rest > 0;
    }
}

static void walk(graph *self, pgo_counts *records)
{
    self->stack.count = 0;
    for (size_t i = 0; i < self->body->clauses.count; i++)
        push(self, pgo_body_find_block(self->body, self->body->clauses.items[i].handler_offset));
    push(self, 0);
    while (self->stack.count > 0)
        visit(self, self->stack.items[--self->stack.count], records);
    for (size_t i = 0; i < self->body->blocks.count; i++)
        self->unsure |= !self->blocks[i].marked;
}

pgo_edges_outcome pgo_edges_derive(const pgo_body *body, pgo_counts *counts)
{
    graph self = {.body = body, .unsure = !has_plain_clauses(body)};
    self.blocks = bp_allocate(NULL, body->blocks.count * sizeof *self.blocks);
    for (size_t i = 0; i < counts->count; i++)
        self.blocks[pgo_body_find_block(body, counts->items[i].offset)].count =
            counts->items[i].count;
    add_root(&self, 0);
    for (size_t i = 0; i < body->clauses.count; i++)
        add_root(&self, body->clauses.items[i].handler_offset);
    build(&self);

    pgo_counts records = {0};
    solve(&self);
    if (!self.unsure)
        walk(&self, &records);
    pgo_edges_outcome outcome = !self.has_choice ? PGO_EDGES_NEEDLESS
                                : self.unsure    ? PGO_EDGES_UNSURE
                                                 : PGO_EDGES_DERIVED;
    if (outcome == PGO_EDGES_DERIVED) {
        bp_array_fini(counts);
        *counts = records;
    } else {
        bp_array_fini(&records);
    }
    bp_array_fini(&self.stack);
    bp_array_fini(&self.edges);
    bp_free(NULL, self.blocks);
    return outcome;
}
