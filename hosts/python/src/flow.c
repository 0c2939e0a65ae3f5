#include "hosts/python/src/flow.h"

#include <opcode.h>
#include <wchar.h>

#include "base/memory.h"
#include "hosts/python/src/code_reader.h"

typedef struct {
    const bytecode *code;
    uint8_t *reached;  /* for each unit: 0 or 1 */
    uint8_t *heads;    /* the same */
    uint32_t *waiting; /* heads whose instructions are yet to be followed */
    uint32_t waiting_count;
    uint32_t head_count;
} search;

static void add_head(search *found, uint32_t unit)
{
    if (unit >= found->code->unit_count || found->heads[unit])
        return;
    found->heads[unit] = 1;
    found->waiting[found->waiting_count++] = unit;
    found->head_count++;
}

static bool ends_block(step_kind kind)
{
    return kind > STEP_RESUME;
}

static void follow(search *found, uint32_t first)
{
    const bytecode code = *found->code;
    if (found->reached[first])
        return;
    size_t unit = first;
    while (!ends_block((step_kind)bytecode_kinds[code.bytes[unit * UNIT_SIZE]]))
        unit++;
    if (unit == code.unit_count || found->reached[unit]) {
        memset(found->reached + first, 1, unit - first);
        return;
    }
    instruction step = bytecode_decode(&code, (uint32_t)unit);
    memset(found->reached + first, 1, step.end - first);
    add_head(found, step.next);
    add_head(found, step.target);
}

static bool any_reached(const search *found, const handler_range *range)
{
    uint32_t end = Py_MIN(range->end, found->code->unit_count);
    return range->first < end && memchr(found->reached + range->first, 1, end - range->first);
}

static void follow_waiting(search *found)
{
    while (found->waiting_count > 0)
        follow(found, found->waiting[--found->waiting_count]);
}

static void find_heads(search *found)
{
    add_head(found, 0);
    follow_waiting(found);
    for (uint32_t known = 0; known != found->head_count;) {
        known = found->head_count;
        handler_range range;
        for (size_t position = 0; bytecode_next_handler(found->code, &position, &range);) {
            if (any_reached(found, &range))
                add_head(found, range.target);
            follow_waiting(found);
        }
    }
}

static void fill(uint32_t *items, uint32_t first, uint32_t end, uint32_t value)
{
    _Static_assert(sizeof(wchar_t) == sizeof value, "wmemset() must fill whole items");
    wmemset((wchar_t *)items + first, (wchar_t)value, end - first);
}

/* The block's `last` may still be an inline cache. */
static void add_block(flow_graph *graph, uint32_t first, uint32_t end)
{
    const uint8_t *bytes = graph->bytes;
    uint32_t block = graph->block_count++;
    fill(graph->block_at, first, end, block);
    graph->blocks[block] = (flow_block){.first = first, .last = end - 1, .end = end};
    while (bytes[(size_t)first * UNIT_SIZE] == EXTENDED_ARG && first + 1 < end)
        first++;
    graph->async_loops |= bytes[(size_t)first * UNIT_SIZE] == END_ASYNC_FOR;
}

/* The first unit from `first` on that has the mark, or `end`. */
static uint32_t find_mark(const uint8_t *marks, int mark, uint32_t first, uint32_t end)
{
    const uint8_t *place = memchr(marks + first, mark, end - first);
    return place ? (uint32_t)(place - marks) : end;
}

static void number_blocks(flow_graph *graph, const search *found)
{
    for (uint32_t first = 0, next = 0; first < graph->code.unit_count; first = next) {
        next = find_mark(found->heads, 1, first + 1, graph->code.unit_count);
        uint32_t end = find_mark(found->reached, 0, first, next);
        add_block(graph, first, end);
        if (end < next)
            fill(graph->block_at, end, next, NO_BLOCK);
    }
}

static void find_start(flow_graph *graph)
{
    for (uint32_t unit = 0; graph->start == NO_UNIT && unit < graph->code.unit_count; unit++) {
        if (bytecode_kind(&graph->code, unit) != STEP_RESUME || graph->block_at[unit] == NO_BLOCK)
            continue;
        instruction step = bytecode_decode(&graph->code, unit);
        if (step.argument == 0) {
            graph->start = step.unit;
            graph->body = step.end;
        }
    }
}

static bool is_step(const flow_graph *graph, uint32_t unit, step_kind kind)
{
    return unit != NO_UNIT && bytecode_decode(&graph->code, unit).kind == kind;
}

static void link_block(flow_graph *graph, uint32_t block)
{
    instruction last = bytecode_decode(&graph->code, graph->blocks[block].last);
    uint32_t silent = NO_UNIT;
    if (!ends_block(last.kind)) {
        silent = last.next;
    } else if (last.kind == STEP_JUMP) {
        silent = last.target;
        /* The other backward jump only comes back from a handler or repeats a send. */
        if (last.opcode == JUMP_BACKWARD && last.target <= last.unit)
            graph->blocks[graph->block_at[last.target]].loop_head = true;
    } else if (last.kind == STEP_BRANCH) {
        graph->branches = true;
        if (last.next != NO_UNIT && last.target != NO_UNIT) {
            graph->blocks[block].arms[0] = (flow_arm){last.unit, last.next, 0};
            graph->blocks[block].arms[1] = (flow_arm){last.unit, last.target, 0};
        }
#ifdef NOT_TAKEN
        graph->irregular |= last.opcode != FOR_ITER && last.next == last.end;
#endif
    } else if (last.kind == STEP_SEND && is_step(graph, last.next, STEP_YIELD)) {
        silent = last.target;
        graph->blocks[graph->block_at[last.next]].delegates = graph->delegation = true;
    } else if (last.kind != STEP_LEAVE) {
        graph->irregular |= !is_step(graph, last.next, STEP_RESUME);
    }
    graph->blocks[block].last = last.unit;
    graph->blocks[block].silent = silent == NO_UNIT ? NO_BLOCK : graph->block_at[silent];
    graph->silent_edges |= silent != NO_UNIT;
}

/* Comes while every edge but those of branches and resumptions is still a silent one. */
static void number_arms(flow_graph *graph, uint32_t *ways_in)
{
    flow_block *end = graph->blocks + graph->block_count;
    memset(ways_in, 0, graph->block_count * sizeof *ways_in);
    for (const flow_block *block = graph->blocks; block < end; block++) {
        if (block->silent != NO_BLOCK)
            ways_in[block->silent]++;
        for (int arm = 0; flow_has_arms(block) && arm < FLOW_ARMS; arm++)
            ways_in[graph->block_at[block->arms[arm].unit]]++;
    }
    uint32_t counter = 1 + graph->block_count;
    for (flow_block *block = graph->blocks; block < end; block++)
        for (int arm = 0; flow_has_arms(block) && arm < FLOW_ARMS; arm++)
            if (ways_in[graph->block_at[block->arms[arm].unit]] > 1)
                block->arms[arm].counter = counter++;
}

/* Turns one edge of the silent loop through `member` into a reported one; gives where it led. */
static uint32_t break_loop(flow_graph *graph, uint32_t member)
{
    flow_block *block = &graph->blocks[member];
    while (bytecode_decode(&graph->code, block->last).opcode != JUMP_BACKWARD) {
        if (block->silent == member) {
            graph->irregular = true;
            break;
        }
        block = &graph->blocks[block->silent];
    }
    uint32_t head = block->silent;
    block->silent = NO_BLOCK;
    block->jump_reported = graph->reported_jumps = true;
    return head;
}

/* `inflow` counts each block's silent edges from blocks that are not placed yet. */
static uint32_t place_chain(flow_graph *graph, uint32_t *inflow, uint32_t block, uint32_t placed)
{
    while (block != NO_BLOCK && inflow[block] == 0) {
        inflow[block] = UINT32_MAX;
        graph->order[placed++] = block;
        block = graph->blocks[block].silent;
        if (block != NO_BLOCK)
            inflow[block]--;
    }
    return placed;
}

static void order_blocks(flow_graph *graph, uint32_t *inflow)
{
    uint32_t placed = 0;
    memset(inflow, 0, graph->block_count * sizeof *inflow);
    for (uint32_t block = 0; block < graph->block_count; block++)
        if (graph->blocks[block].silent != NO_BLOCK)
            inflow[graph->blocks[block].silent]++;
    for (uint32_t block = 0; block < graph->block_count; block++)
        placed = place_chain(graph, inflow, block, placed);
    /* What remains lies on silent loops. */
    for (uint32_t block = 0; block < graph->block_count; block++) {
        if (inflow[block] != UINT32_MAX) {
            uint32_t head = break_loop(graph, block);
            inflow[head]--;
            placed = place_chain(graph, inflow, head, placed);
        }
    }
}

static bool build(flow_graph *graph, search *found)
{
    find_heads(found);
    graph->blocks = bp_reallocate(NULL, NULL, found->head_count, sizeof *graph->blocks);
    graph->order = bp_reallocate(NULL, NULL, found->head_count, sizeof *graph->order);
    if (!graph->blocks || !graph->order)
        return false;
    number_blocks(graph, found);
    find_start(graph);
    for (uint32_t block = 0; block < graph->block_count; block++)
        link_block(graph, block);
    number_arms(graph, found->waiting);
    order_blocks(graph, found->waiting);
    graph->irregular |= graph->start == NO_UNIT || graph->block_at[graph->start] != 0;
    return true;
}

bool flow_init(flow_graph *graph, PyCodeObject *code)
{
    *graph = (flow_graph){.bytes = code_plain_bytes(code), .start = NO_UNIT};
    if (!graph->bytes)
        return false;
    uint32_t units = (uint32_t)Py_SIZE(code);
    graph->code = (bytecode){.bytes = graph->bytes,
                             .unit_count = units,
                             .handlers = (uint8_t *)PyBytes_AS_STRING(code->co_exceptiontable),
                             .handlers_size = (size_t)PyBytes_GET_SIZE(code->co_exceptiontable)};
    search found = {.code = &graph->code,
                    .waiting = bp_reallocate(NULL, NULL, units, sizeof *found.waiting + 2)};
    if (found.waiting) {
        found.reached = memset(found.waiting + units, 0, 2 * (size_t)units);
        found.heads = found.reached + units;
    }
    graph->block_at = bp_reallocate(NULL, NULL, units, sizeof *graph->block_at);
    bool built = units > 0 && found.waiting && graph->block_at && build(graph, &found);
    bp_free(NULL, found.waiting);
    if (!built)
        flow_fini(graph);
    return built;
}

void flow_fini(flow_graph *graph)
{
    bp_free(NULL, graph->bytes);
    bp_free(NULL, graph->block_at);
    bp_free(NULL, graph->blocks);
    bp_free(NULL, graph->order);
    *graph = (flow_graph){0};
}

/* Under instruction events, and after a loop over a generator, an event comes from the instruction
 * that only marks the edge. */
static int find_marked_arm(const flow_graph *graph, uint32_t from, uint32_t to, uint32_t *block)
{
    *block = from > 0 ? graph->block_at[from - 1] : NO_BLOCK;
    if (*block != NO_BLOCK && graph->blocks[*block].arms[0].unit == to)
        return 0;
    for (*block = 0; *block < graph->block_count; ++*block)
        if (graph->blocks[*block].arms[1].unit == to &&
            bytecode_decode(&graph->code, graph->blocks[*block].last).opcode == FOR_ITER)
            return 1;
    return -1;
}

int flow_find_arm(const flow_graph *graph, uint32_t from, uint32_t to, uint32_t *block)
{
    if (from >= graph->code.unit_count || to == 0)
        return -1;
    *block = graph->block_at[from];
    if (*block == NO_BLOCK)
        return find_marked_arm(graph, from, to, block);
    const flow_block *origin = &graph->blocks[*block];
    if (from != origin->last && bytecode_decode(&graph->code, from).unit != origin->last)
        return -1;
    return origin->arms[0].unit == to ? 0 : origin->arms[1].unit == to ? 1 : -1;
}
