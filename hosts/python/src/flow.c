#include "hosts/python/src/flow.h"

#include <opcode.h>
#include <wchar.h>

#include "base/array.h"

enum { WORD_BITS = 64, UNITS_PER_HEAD = 8 };

/* From a head up to the next instruction that ends a block. Other heads may lie within it. */
typedef struct {
    uint32_t first;
    instruction last;
} code_run;

typedef struct {
    const bytecode *code;
    uint64_t *heads;  /* a bit for each unit, and one that is set after the last */
    uint32_t *run_at; /* for each head */
    BP_ARRAY(code_run) runs;
    size_t followed; /* the later runs have only their heads yet */
    bool failed;
} search;

static bool is_head(const search *found, uint32_t unit)
{
    return found->heads[unit / WORD_BITS] >> unit % WORD_BITS & 1;
}

static void mark_head(search *found, uint32_t unit)
{
    found->heads[unit / WORD_BITS] |= UINT64_C(1) << unit % WORD_BITS;
}

/* Gives the number of units if there is none. */
static uint32_t head_after(const search *found, uint32_t unit)
{
    uint32_t word = ++unit / WORD_BITS;
    uint64_t bits = found->heads[word] & UINT64_MAX << unit % WORD_BITS;
    while (!bits)
        bits = found->heads[++word];
    return word * WORD_BITS + (uint32_t)__builtin_ctzll(bits);
}

static uint32_t head_up_to(const search *found, uint32_t unit)
{
    uint32_t word = unit / WORD_BITS;
    uint64_t bits = found->heads[word] & UINT64_MAX >> (WORD_BITS - 1 - unit % WORD_BITS);
    while (!bits)
        bits = found->heads[--word];
    return word * WORD_BITS + WORD_BITS - 1 - (uint32_t)__builtin_clzll(bits);
}

static const code_run *run_of(const search *found, uint32_t head)
{
    return &found->runs.items[found->run_at[head]];
}

static inline void add_head(search *found, uint32_t unit)
{
    if (unit >= found->code->unit_count || is_head(found, unit))
        return;
    found->failed |= !bp_array_reserve(&found->runs, found->runs.count + 1);
    if (found->failed)
        return;
    mark_head(found, unit);
    found->run_at[unit] = (uint32_t)found->runs.count;
    found->runs.items[found->runs.count++].first = unit;
}

static bool ends_block(step_kind kind)
{
    return kind > STEP_RESUME;
}

static void follow_new_heads(search *found)
{
    const uint8_t *bytes = found->code->bytes;
    for (; found->followed < found->runs.count; found->followed++) {
        code_run *run = &found->runs.items[found->followed];
        size_t unit = run->first;
        for (size_t opcode; !ends_block(bytecode_kinds[opcode = bytes[unit * UNIT_SIZE]]);)
            unit += 1 + (size_t)code_cache_counts[opcode];
        run->last =
            bytecode_decode(found->code, Py_MIN((uint32_t)unit, found->code->unit_count - 1));
        uint32_t target = run->last.target;
        add_head(found, run->last.next);
        add_head(found, target);
    }
}

static bool any_reached(const search *found, const handler_range *range)
{
    uint32_t end = Py_MIN(range->end, found->code->unit_count);
    return range->first < end && run_of(found, head_up_to(found, end - 1))->last.end > range->first;
}

static void find_heads(search *found)
{
    mark_head(found, found->code->unit_count);
    add_head(found, 0);
    follow_new_heads(found);
    for (size_t known = 0; known != found->runs.count;) {
        known = found->runs.count;
        handler_range range;
        for (size_t position = 0; bytecode_next_handler(found->code, &position, &range);) {
            if (any_reached(found, &range))
                add_head(found, range.target);
            follow_new_heads(found);
        }
    }
}

static void fill(uint32_t *items, uint32_t first, uint32_t end, uint32_t value)
{
    _Static_assert(sizeof(wchar_t) == sizeof value, "wmemset() must fill whole items");
    wmemset((wchar_t *)items + first, (wchar_t)value, end - first);
}

static void add_block(flow_graph *graph, const code_run *run, uint32_t end)
{
    uint32_t block = graph->block_count++, unit = run->first;
    fill(graph->block_at, run->first, end, block);
    graph->blocks[block] = (flow_block){
        .first = run->first,
        .end = end,
        .last = end == run->last.end ? run->last : bytecode_decode(&graph->code, end - 1)};
    while (flow_opcode_at(graph, unit) == EXTENDED_ARG && unit + 1 < end)
        unit++;
    graph->async_loops |= flow_opcode_at(graph, unit) == END_ASYNC_FOR;
}

/* This writes `block_at` over `run_at`, from the start on. */
static void number_blocks(flow_graph *graph, const search *found)
{
    for (uint32_t first = 0, next = 0; first < graph->code.unit_count; first = next) {
        const code_run *run = run_of(found, first);
        next = head_after(found, first);
        add_block(graph, run, Py_MIN(next, run->last.end));
        if (run->last.end < next)
            fill(graph->block_at, run->last.end, next, NO_BLOCK);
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
    const instruction last = graph->blocks[block].last;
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
    graph->blocks[block].silent = silent == NO_UNIT ? NO_BLOCK : graph->block_at[silent];
    graph->silent_edges |= silent != NO_UNIT;
}

/* Comes while every edge but those of branches and resumptions is still a silent one. */
static void number_arms(flow_graph *graph)
{
    flow_block *end = graph->blocks + graph->block_count;
    for (const flow_block *block = graph->blocks; block < end; block++) {
        if (block->silent != NO_BLOCK)
            graph->blocks[block->silent].ways_in++;
        for (int arm = 0; flow_has_arms(block) && arm < FLOW_ARMS; arm++)
            graph->blocks[graph->block_at[block->arms[arm].unit]].ways_in++;
    }
    uint32_t counter = 1 + graph->block_count;
    for (flow_block *block = graph->blocks; block < end; block++)
        for (int arm = 0; flow_has_arms(block) && arm < FLOW_ARMS; arm++)
            if (graph->blocks[graph->block_at[block->arms[arm].unit]].ways_in > 1)
                block->arms[arm].counter = counter++;
}

/* Turns one edge of the silent loop through `member` into a reported one; gives where it led. */
static uint32_t break_loop(flow_graph *graph, uint32_t member)
{
    flow_block *block = &graph->blocks[member];
    while (block->last.opcode != JUMP_BACKWARD) {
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

bool flow_order_blocks(flow_graph *graph)
{
    uint32_t placed = 0;
    graph->order = bp_allocate(NULL, 2 * (size_t)graph->block_count * sizeof *graph->order);
    if (!graph->order)
        return false;
    uint32_t *inflow = graph->order + graph->block_count;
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
    return true;
}

static bool build(flow_graph *graph, search *found)
{
    find_heads(found);
    graph->blocks = bp_reallocate(NULL, NULL, found->runs.count, sizeof *graph->blocks);
    if (!graph->blocks || found->failed)
        return false;
    number_blocks(graph, found);
    find_start(graph);
    for (uint32_t block = 0; block < graph->block_count; block++)
        link_block(graph, block);
    number_arms(graph);
    graph->irregular |= graph->start == NO_UNIT || graph->block_at[graph->start] != 0;
    return true;
}

bool flow_init(flow_graph *graph, PyCodeObject *code)
{
    *graph = (flow_graph){.start = NO_UNIT};
    graph->bytes = code_plain_bytes(code, &graph->hash);
    if (!graph->bytes)
        return false;
    uint32_t units = (uint32_t)Py_SIZE(code);
    graph->code = (bytecode){.bytes = graph->bytes,
                             .unit_count = units,
                             .handlers = (uint8_t *)PyBytes_AS_STRING(code->co_exceptiontable),
                             .handlers_size = (size_t)PyBytes_GET_SIZE(code->co_exceptiontable)};
    graph->block_at = bp_reallocate(NULL, NULL, units, sizeof *graph->block_at);
    search found = {.code = &graph->code,
                    .heads = bp_allocate(NULL, (units / WORD_BITS + 1) * sizeof *found.heads),
                    .run_at = graph->block_at};
    bool built = units > 0 && found.heads && graph->block_at &&
                 bp_array_reserve(&found.runs, 1 + units / UNITS_PER_HEAD) && build(graph, &found);
    bp_free(NULL, found.heads);
    bp_array_fini(&found.runs);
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
            graph->blocks[*block].last.opcode == FOR_ITER)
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
    if (from < origin->last.first || from >= origin->last.end)
        return -1;
    return origin->arms[0].unit == to ? 0 : origin->arms[1].unit == to ? 1 : -1;
}
