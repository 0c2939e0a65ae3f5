#include "hosts/python/src/cover.h"

#include <opcode.h>

#include "base/memory.h"
#include "hosts/python/src/monitoring.h"
#include "hosts/python/src/planting.h"

typedef struct {
    uint32_t last_line; /* where its last line starts; 0 if it has just one */
    uint32_t reached;   /* 1 + the furthest unit, or 0 */
    uint32_t published;
    bool taken[FLOW_ARMS];
} block_marks;

struct cover {
    PyCodeObject *code;
    bp_function *function;
    code_shape shape;
    bool calls_are_counted;
    bool changed;
    cover *next_touched;
    cover **touched_link; /* what points to it, or NULL if it is not in the list */
    block_marks blocks[];
};

static cover *first_touched;

/* The block in whose middle the line starts, or NO_BLOCK. */
static uint32_t block_around(const flow_graph *graph, const bp_line *line)
{
    uint32_t unit = line->offset / UNIT_SIZE, block = graph->block_at[unit];
    return line->line > 0 && block != NO_BLOCK && unit > graph->body &&
                   unit > graph->blocks[block].first
               ? block
               : NO_BLOCK;
}

/* Neither a RESUME nor the frame's set-up has an instruction event. Where nothing follows those in
 * the block, the next block's probe speaks for it. */
static uint32_t first_probe(const flow_graph *graph, const flow_block *block)
{
    uint32_t unit = Py_MAX(block->first, graph->body);
    return flow_opcode_at(graph, unit) == RESUME ? bytecode_decode(&graph->code, unit).end : unit;
}

/* A probe starts each block and each line. An arm needs one only if its block has other ways in. */
static void plant_probes(const cover *marks)
{
    const flow_graph *graph = &marks->shape.graph;
    for (const flow_block *block = graph->blocks; block < graph->blocks + graph->block_count;
         block++) {
        uint32_t unit = first_probe(graph, block);
        if (unit < block->end)
            planting_add_instruction(marks->code, graph, unit);
        for (int arm = 0; arm < FLOW_ARMS; arm++)
            if (block->arms[arm].counter)
                planting_add_arm(marks->code, graph, block, arm);
    }
    for (size_t i = 0; i < marks->shape.lines.count; i++) {
        const bp_line *line = &marks->shape.lines.items[i];
        if (block_around(graph, line) != NO_BLOCK)
            planting_add_instruction(marks->code, graph, line->offset / UNIT_SIZE);
    }
}

bool cover_needs_handlers(const cover *marks)
{
    return marks->shape.graph.async_loops;
}

static void switch_on(cover *marks)
{
    planting_state state = planting_begin(marks->code);
    if (state == PLANTING_OPEN)
        plant_probes(marks);
    if (state == PLANTING_FAILED)
        bp_function_mark_approximate(marks->function);
}

cover *cover_create(PyCodeObject *code, code_shape *shape, bp_function *function,
                    bool calls_are_counted)
{
    cover *marks =
        bp_allocate(NULL, sizeof *marks + shape->graph.block_count * sizeof *marks->blocks);
    if (!marks)
        return NULL;
    marks->code = code;
    marks->function = function;
    marks->calls_are_counted = calls_are_counted;
    marks->shape = *shape;
    *shape = (code_shape){0};
    for (size_t i = 0; i < marks->shape.lines.count; i++) {
        const bp_line *line = &marks->shape.lines.items[i];
        uint32_t block = block_around(&marks->shape.graph, line);
        if (block != NO_BLOCK)
            marks->blocks[block].last_line = line->offset / UNIT_SIZE;
    }
    switch_on(marks);
    return marks;
}

static void raise_counter(cover *marks, uint32_t number)
{
    bp_count_shared(&bp_function_counters(marks->function)[number]);
}

static void publish(cover *marks)
{
    for (uint32_t i = 0; marks->changed && i < marks->shape.graph.block_count; i++) {
        block_marks *block = &marks->blocks[i];
        if (block->reached == block->published || block->published > block->last_line)
            continue;
        if (i == 0 && block->published == 0 && !marks->calls_are_counted)
            raise_counter(marks, 0);
        raise_counter(marks, 1 + i);
        if (block->reached <= block->last_line)
            bp_function_left_early(marks->function, (block->reached - 1) * UNIT_SIZE);
        block->published = block->reached;
    }
    marks->changed = false;
}

static void unlist(cover *marks)
{
    if (marks->touched_link)
        *marks->touched_link = marks->next_touched;
    if (marks->touched_link && marks->next_touched)
        marks->next_touched->touched_link = marks->touched_link;
    marks->touched_link = NULL;
}

void cover_destroy(cover *marks)
{
    if (!marks)
        return;
    publish(marks);
    unlist(marks);
    shape_fini(&marks->shape);
    bp_free(NULL, marks);
}

static void reach(cover *marks, uint32_t unit)
{
    if (!marks->touched_link) {
        marks->next_touched = first_touched;
        if (first_touched)
            first_touched->touched_link = &marks->next_touched;
        *(marks->touched_link = &first_touched) = marks;
    }
    uint32_t block = marks->shape.graph.block_at[unit];
    if (block != NO_BLOCK && marks->blocks[block].reached <= unit) {
        marks->blocks[block].reached = unit + 1;
        marks->changed = true;
    }
}

static bool ends_async_loop(const flow_graph *graph, uint32_t unit)
{
    return graph->async_loops && bytecode_decode(&graph->code, unit).opcode == END_ASYNC_FOR;
}

void cover_reach(cover *marks, uint32_t unit)
{
    const flow_graph *graph = &marks->shape.graph;
    if (unit >= graph->code.unit_count || ends_async_loop(graph, unit))
        return;
    reach(marks, unit);
    uint32_t block = graph->block_at[unit];
    if (block == NO_BLOCK || block == 0)
        return;
    const flow_block *before = &graph->blocks[block - 1];
    if (before->end == unit && first_probe(graph, before) >= unit &&
        (block == 1 || marks->blocks[block - 2].reached))
        reach(marks, before->last.unit);
}

/* Any other exception only passes through the end of an `async for`. */
void cover_handle(cover *marks, uint32_t unit, PyObject *exception)
{
    const flow_graph *graph = &marks->shape.graph;
    if (unit < graph->code.unit_count && ends_async_loop(graph, unit) &&
        PyErr_GivenExceptionMatches(exception, PyExc_StopAsyncIteration))
        reach(marks, unit);
}

bool cover_branch(cover *marks, uint32_t from, uint32_t to)
{
    uint32_t block = NO_BLOCK;
    int which = flow_find_arm(&marks->shape.graph, from, to, &block);
    if (which < 0)
        return true;
    const flow_arm *arms = marks->shape.graph.blocks[block].arms;
    bool *taken = marks->blocks[block].taken;
    if (!taken[which]) {
        taken[which] = true;
        reach(marks, arms[which].origin);
        if (arms[which].counter)
            raise_counter(marks, arms[which].counter);
    }
    return !ARMS_SHARE_EVENT || taken[!which] || !arms[!which].counter;
}

void cover_publish_all(void)
{
    for (cover *marks = first_touched; marks; marks = marks->next_touched)
        publish(marks);
}

void cover_all_again(void)
{
    while (first_touched) {
        cover *marks = first_touched;
        publish(marks);
        unlist(marks);
        for (uint32_t i = 0; i < marks->shape.graph.block_count; i++)
            marks->blocks[i] = (block_marks){.last_line = marks->blocks[i].last_line};
        switch_on(marks);
    }
}
