#include "hosts/python/src/tally.h"

#include <opcode.h>

/* A thread gives up the GIL, and runs signal handlers, inside RESUME and backward jumps. In 3.12
 * the instruction's event has fired by then; later it fires afterwards. */
#define FIRES_BEFORE_PAUSE (PY_VERSION_HEX < 0x030D0000)

/* From 3.14, `async for` reports branches whether or not it takes them. */
#define ASYNC_LOOPS_REPORT_BRANCHES (PY_VERSION_HEX >= 0x030E0000)

/* In RESUME's argument: it follows the yield of an `await` or a `yield from`, and never pauses. A
 * frame is seen there only while throw() passes through it. */
enum { RESUME_AFTER_DELEGATION = 2 };

static void update_care(tally *counts)
{
    counts->careful =
        counts->caught.count > 0 || (ASYNC_LOOPS_REPORT_BRANCHES && counts->graph.async_loops);
}

static uint32_t arm_place(const flow_graph *graph, uint32_t block, int arm)
{
    return graph->block_count + 1 + FLOW_ARMS * block + (uint32_t)arm;
}

static void find_landings(tally *counts)
{
    const flow_graph *graph = &counts->graph;
    for (uint32_t unit = 0; unit < graph->code.unit_count; unit++)
        counts->landing[unit] = graph->block_count;
    for (uint32_t block = 0; block < graph->block_count; block++) {
        for (int arm = 0; flow_has_arms(&graph->blocks[block]) && arm < FLOW_ARMS; arm++) {
            uint32_t *place = &counts->landing[graph->blocks[block].arms[arm].unit];
            *place = *place == graph->block_count ? arm_place(graph, block, arm) : SHARED_LANDING;
        }
    }
}

tally *tally_create(PyCodeObject *code, bp_function *function)
{
    tally *counts = bp_allocate(NULL, sizeof *counts);
    if (!counts || !flow_init(&counts->graph, code) || !flow_order_blocks(&counts->graph))
        goto fail;
    const flow_graph *graph = &counts->graph;
    counts->function = function;
    counts->landing = bp_allocate(NULL, graph->code.unit_count * sizeof *counts->landing);
    counts->arrivals =
        bp_allocate(NULL, arm_place(graph, graph->block_count, 0) * sizeof *counts->arrivals);
    counts->blocks = bp_allocate(NULL, graph->block_count * sizeof *counts->blocks);
    if (!counts->landing || !counts->arrivals || !counts->blocks)
        goto fail;
    if (graph->irregular)
        bp_function_mark_approximate(function);
    find_landings(counts);
    update_care(counts);
    return counts;
fail:
    tally_destroy(counts);
    return NULL;
}

void tally_destroy(tally *counts)
{
    if (!counts)
        return;
    flow_fini(&counts->graph);
    bp_array_fini(&counts->caught);
    bp_free(NULL, counts->landing);
    bp_free(NULL, counts->arrivals);
    bp_free(NULL, counts->blocks);
    bp_free(NULL, counts);
}

static caught_frame *find_caught(tally *counts, const void *frame)
{
    for (size_t i = 0; i < counts->caught.count; i++)
        if (counts->caught.items[i].frame == frame)
            return &counts->caught.items[i];
    return NULL;
}

static bool release_caught(tally *counts, const void *frame)
{
    caught_frame *caught = find_caught(counts, frame);
    if (!caught)
        return false;
    *caught = counts->caught.items[--counts->caught.count];
    update_care(counts);
    return true;
}

static bool is_reported_jump(const flow_graph *graph, const instruction *step)
{
    uint32_t block = graph->block_at[step->unit];
    return step->kind == STEP_JUMP && block != NO_BLOCK && graph->blocks[block].jump_reported;
}

/* The block that a frame at this unit was counted into and has not left, if any. */
static uint32_t occupied_block(const flow_graph *graph, uint32_t unit)
{
    if (unit == NO_UNIT || unit < graph->start)
        return NO_BLOCK;
    instruction step = bytecode_decode(&graph->code, unit);
    if (step.kind == STEP_RESUME &&
        (!FIRES_BEFORE_PAUSE || (step.argument & RESUME_AFTER_DELEGATION)))
        return NO_BLOCK;
#ifdef POP_ITER
    /* It reports the loop's exit first, and then drops the iterator, which can run code. */
    if (step.opcode == POP_ITER && graph->block_at[unit] == NO_BLOCK && step.next != NO_UNIT)
        return graph->block_at[step.next];
#endif
    return graph->block_at[unit];
}

/* The block that a frame at this unit was counted into too soon, if any. */
static uint32_t promised_block(const flow_graph *graph, uint32_t unit)
{
    if (!FIRES_BEFORE_PAUSE || unit == NO_UNIT)
        return NO_BLOCK;
    instruction step = bytecode_decode(&graph->code, unit);
    return is_reported_jump(graph, &step) ? graph->block_at[step.target] : NO_BLOCK;
}

void tally_arrive(tally *counts, const void *frame, uint32_t unit)
{
    uint32_t block = unit < counts->graph.code.unit_count ? counts->graph.block_at[unit] : NO_BLOCK;
    release_caught(counts, frame);
    if (block != NO_BLOCK)
        counts->arrivals[block]++;
}

void tally_take_arm(tally *counts, uint32_t from, uint32_t to)
{
    uint32_t block = NO_BLOCK;
    int arm = counts->landing[to] == SHARED_LANDING
                  ? flow_find_arm(&counts->graph, from, to, &block)
                  : -1;
    if (arm >= 0)
        counts->arrivals[arm_place(&counts->graph, block, arm)]++;
    else if (counts->landing[to] != SHARED_LANDING)
        counts->arrivals[counts->landing[to]]++;
    else
        bp_function_mark_approximate(counts->function);
}

void tally_branch(tally *counts, const void *frame, uint32_t from, uint32_t to)
{
    uint32_t block = NO_BLOCK;
    if (counts->graph.async_loops && flow_find_arm(&counts->graph, from, to, &block) < 0)
        return;
    release_caught(counts, frame);
    tally_take_arm(counts, from, to);
}

/* Loops and awaits report the StopIteration that they swallow, and throw() reports its exception
 * at the yield that the frame had left by. Neither leaves a block. */
static bool leaves_block(const flow_graph *graph, uint32_t reported_unit, PyObject *exception)
{
    if (reported_unit >= graph->code.unit_count)
        return false;
    instruction step = bytecode_decode(&graph->code, reported_unit);
    if (step.opcode == FOR_ITER || step.opcode == SEND)
        return !PyErr_GivenExceptionMatches(exception, PyExc_StopIteration);
    return step.kind != STEP_YIELD;
}

uint32_t tally_place(const flow_graph *graph, uint32_t unit)
{
    uint32_t block = occupied_block(graph, unit);
    if (block == NO_BLOCK)
        return NO_UNIT;
    return block == graph->block_at[unit] ? bytecode_decode(&graph->code, unit).unit
                                          : graph->blocks[block].first;
}

void tally_stop(tally *counts, uint32_t unit)
{
    const flow_graph *graph = &counts->graph;
    if (promised_block(graph, unit) != NO_BLOCK)
        counts->arrivals[promised_block(graph, unit)]--;
    uint32_t block = occupied_block(graph, unit);
    if (block == NO_BLOCK)
        return;
    counts->blocks[block].stops++;
    unit = tally_place(graph, unit);
    if (bytecode_decode(&graph->code, unit).kind != STEP_LEAVE)
        bp_function_left_early(counts->function, unit * UNIT_SIZE);
}

void tally_raise(tally *counts, const void *frame, uint32_t reported_unit, PyObject *exception)
{
    const flow_graph *graph = &counts->graph;
    frame_view view = frame_read(frame);
    uint32_t unit = frame_unit(&view);
    /* An interrupt at a backward jump is reported beside the jump's target. */
    if (unit != NO_UNIT && bytecode_decode(&graph->code, unit).opcode == JUMP_BACKWARD)
        reported_unit = unit;
    if (leaves_block(graph, reported_unit, exception) && !release_caught(counts, frame))
        tally_stop(counts, unit);
}

bool tally_jump(tally *counts, const void *frame, uint32_t from, uint32_t to)
{
    uint32_t block = counts->graph.block_at[from];
    if (block == NO_BLOCK || !counts->graph.blocks[block].jump_reported)
        return false;
    tally_arrive(counts, frame, to);
    return true;
}

bool tally_yield(tally *counts, uint32_t unit)
{
    uint32_t block = counts->graph.block_at[unit];
    if (block == NO_BLOCK || !counts->graph.blocks[block].delegates)
        return false;
    counts->arrivals[block]++;
    counts->blocks[block - 1].stops++;
    return true;
}

bool tally_instruction(tally *counts, const void *frame, uint32_t unit)
{
    bool awaited = false;
    for (size_t i = 0; i < counts->caught.count; i++) {
        caught_frame caught = counts->caught.items[i];
        instruction step = bytecode_decode(&counts->graph.code, caught.unit);
        if (unit != step.next && unit != step.target)
            continue;
        awaited = true;
        if (caught.frame != frame)
            continue;
        release_caught(counts, frame);
        /* A frame whose event had fired was told of as under way. */
        if (step.kind == STEP_RESUME && FIRES_BEFORE_PAUSE)
            counts->blocks[counts->graph.block_at[step.unit]].stops--;
        else if (step.kind == STEP_RESUME)
            counts->arrivals[counts->graph.block_at[step.unit]]++;
        else if (step.kind == STEP_BRANCH)
            tally_take_arm(counts, step.unit, unit);
        else
            counts->arrivals[counts->graph.block_at[unit]]++;
        break;
    }
    return awaited;
}

void tally_inherit_frame(tally *counts, const void *frame, uint32_t unit)
{
    const flow_graph *graph = &counts->graph;
    if (unit == NO_UNIT || unit < graph->start)
        return;
    instruction step = bytecode_decode(&graph->code, unit);
    bool pauses = step.kind == STEP_RESUME && !(step.argument & RESUME_AFTER_DELEGATION);
    if (pauses || step.kind == STEP_BRANCH || is_reported_jump(graph, &step)) {
        caught_frame *caught = bp_array_push(&counts->caught);
        if (caught)
            *caught = (caught_frame){frame, step.unit};
        else
            bp_function_mark_approximate(counts->function);
        update_care(counts);
    } else if (occupied_block(graph, unit) != NO_BLOCK) {
        counts->blocks[occupied_block(graph, unit)].stops--;
    }
}

void tally_note_frame(tally *counts, const void *frame, uint32_t unit)
{
    if (find_caught(counts, frame))
        return;
    uint32_t occupied = occupied_block(&counts->graph, unit);
    uint32_t promised = promised_block(&counts->graph, unit);
    if (occupied != NO_BLOCK)
        counts->blocks[occupied].present++;
    if (promised != NO_BLOCK)
        counts->blocks[promised].promised++;
}

static void derive_entries(tally *counts)
{
    const flow_graph *graph = &counts->graph;
    for (uint32_t block = 0; block < graph->block_count; block++)
        counts->blocks[block].entries = counts->arrivals[block] - counts->blocks[block].promised;
    for (uint32_t block = 0; block < graph->block_count; block++)
        for (int arm = 0; flow_has_arms(&graph->blocks[block]) && arm < FLOW_ARMS; arm++)
            counts->blocks[graph->block_at[graph->blocks[block].arms[arm].unit]].entries +=
                counts->arrivals[arm_place(graph, block, arm)];
    for (uint32_t i = 0; i < graph->block_count; i++) {
        block_tally *block = &counts->blocks[graph->order[i]];
        uint32_t silent = graph->blocks[graph->order[i]].silent;
        if (silent != NO_BLOCK)
            counts->blocks[silent].entries += block->entries - block->stops - block->present;
        block->present = block->promised = 0;
    }
}

static void publish_arms(tally *counts, uint32_t block)
{
    for (int arm = 0; arm < FLOW_ARMS; arm++) {
        uint32_t counter = counts->graph.blocks[block].arms[arm].counter;
        int64_t taken = counts->arrivals[arm_place(&counts->graph, block, arm)];
        int64_t *published = &counts->blocks[block].published_arms[arm];
        if (counter && taken > *published)
            __atomic_fetch_add(&bp_function_counters(counts->function)[counter],
                               (uint64_t)(taken - *published), __ATOMIC_RELAXED);
        *published = taken;
    }
}

void tally_publish(tally *counts, bool boundary)
{
    bool put_off = counts->put_off;
    counts->put_off = false;
    derive_entries(counts);
    if (put_off && !boundary)
        return;
    if (put_off)
        tally_doubt(counts);
    /* Copies of one function share counters, so these are added to and never set. */
    uint64_t *counters = bp_function_counters(counts->function) + 1;
    for (uint32_t i = 0; i < counts->graph.block_count; i++) {
        block_tally *block = &counts->blocks[i];
        publish_arms(counts, i);
        if (block->entries > block->published) {
            __atomic_fetch_add(&counters[i], (uint64_t)(block->entries - block->published),
                               __ATOMIC_RELAXED);
            block->published = block->entries;
        } else if (block->entries < block->published && boundary) {
            bp_function_mark_approximate(counts->function);
        }
    }
}

void tally_doubt(tally *counts)
{
    if (counts->graph.silent_edges)
        bp_function_mark_approximate(counts->function);
}
