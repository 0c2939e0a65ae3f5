#include "hosts/python/src/cover.h"

#include <opcode.h>

#include "base/memory.h"
#include "hosts/python/src/code_reader.h"
#include "hosts/python/src/monitoring.h"

/* Before 3.14 both arms of a branch share one event, and are switched off together. */
#define ARMS_SHARE_EVENT (PY_VERSION_HEX < 0x030E0000)

/* A block that starts no line is still seen to end, by one of the others. */
#define COVER_EVENTS                                                                               \
    (EVENT_BIT(EVENT_LINE) | EVENT_BIT(EVENT_BRANCH) | EVENT_BIT(EVENT_JUMP) |                     \
     EVENT_BIT(EVENT_YIELD) | EVENT_BIT(EVENT_RETURN))

typedef struct {
    uint32_t reached; /* 1 + the furthest unit, or 0 */
    uint32_t published;
    bool taken[FLOW_ARMS];
} block_marks;

struct cover {
    PyCodeObject *code;
    bp_function *function;
    flow_graph graph;
    uint32_t *last_line_at; /* for each block, where its last line starts; 0 if it has just one */
    block_marks *blocks;
    bool calls_are_counted;
    bool changed;
    cover *next_touched;
    cover **touched_link; /* what points to it, or NULL if it is not in the list */
};

static cover *first_touched;

static void find_last_lines(cover *marks)
{
    const flow_graph *graph = &marks->graph;
    location_reader reader = code_locations(marks->code);
    int line = -1;
    for (code_line_range range; code_next_line(&reader, &range); line = range.line) {
        uint32_t block =
            range.first < graph->code.unit_count ? graph->block_at[range.first] : NO_BLOCK;
        if (block != NO_BLOCK && range.line != line && range.line > 0 &&
            range.first > Py_MAX(graph->body, graph->blocks[block].first))
            marks->last_line_at[block] = range.first;
    }
}

static void switch_on(cover *marks)
{
    if (!monitoring_set_local(marks->code, COVER_EVENTS))
        bp_function_mark_approximate(marks->function);
}

cover *cover_create(PyCodeObject *code, bp_function *function, bool calls_are_counted)
{
    cover *marks = bp_allocate(NULL, sizeof *marks);
    if (!marks || !flow_init(&marks->graph, code))
        goto fail;
    marks->code = code;
    marks->calls_are_counted = calls_are_counted;
    marks->function = function;
    marks->blocks = bp_allocate(NULL, marks->graph.block_count * sizeof *marks->blocks);
    marks->last_line_at = bp_allocate(NULL, marks->graph.block_count * sizeof(uint32_t));
    if (!marks->blocks || !marks->last_line_at)
        goto fail;
    find_last_lines(marks);
    switch_on(marks);
    return marks;
fail:
    cover_destroy(marks);
    return NULL;
}

static void raise_counter(cover *marks, uint32_t number)
{
    bp_count_shared(&bp_function_counters(marks->function)[number]);
}

static void publish(cover *marks)
{
    for (uint32_t i = 0; marks->changed && i < marks->graph.block_count; i++) {
        block_marks *block = &marks->blocks[i];
        if (block->reached == block->published || block->published > marks->last_line_at[i])
            continue;
        if (i == 0 && block->published == 0 && !marks->calls_are_counted)
            raise_counter(marks, 0);
        raise_counter(marks, 1 + i);
        if (block->reached <= marks->last_line_at[i])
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
    if (marks->blocks && marks->last_line_at)
        publish(marks);
    unlist(marks);
    flow_fini(&marks->graph);
    bp_free(NULL, marks->blocks);
    bp_free(NULL, marks->last_line_at);
    bp_free(NULL, marks);
}

/* The block that stores an `async for`'s item may run straight into an inner loop, with no event.
 */
static void imply_item(cover *marks, uint32_t block)
{
    const flow_block *head = &marks->graph.blocks[block];
    if (block > 0 && head->loop_head && head[-1].silent == block &&
        marks->last_line_at[block - 1] == 0 &&
        bytecode_decode(&marks->graph.code, head[-1].first).opcode == END_SEND)
        marks->blocks[block - 1].reached = head[-1].last + 1;
}

void cover_reach(cover *marks, uint32_t unit)
{
    if (!marks->touched_link) {
        marks->next_touched = first_touched;
        if (first_touched)
            first_touched->touched_link = &marks->next_touched;
        *(marks->touched_link = &first_touched) = marks;
    }
    uint32_t block = unit < marks->graph.code.unit_count ? marks->graph.block_at[unit] : NO_BLOCK;
    if (block != NO_BLOCK && marks->blocks[block].reached <= unit) {
        marks->blocks[block].reached = unit + 1;
        marks->changed = true;
        imply_item(marks, block);
    }
}

/* Any other exception only passes through the end of an `async for`. */
void cover_handle(cover *marks, uint32_t unit, PyObject *exception)
{
    if (unit < marks->graph.code.unit_count &&
        (bytecode_decode(&marks->graph.code, unit).opcode != END_ASYNC_FOR ||
         PyErr_GivenExceptionMatches(exception, PyExc_StopAsyncIteration)))
        cover_reach(marks, unit);
}

/* Whether some other event is sure to come whenever the arm is taken. */
static bool speaks_for_itself(const cover *marks, const flow_arm *arm)
{
    uint32_t block = marks->graph.block_at[arm->unit];
    instruction last = bytecode_decode(&marks->graph.code, marks->graph.blocks[block].last);
    return !arm->counter && (marks->last_line_at[block] > 0 || last.kind == STEP_BRANCH ||
                             last.opcode == RETURN_VALUE ||
                             PyCode_Addr2Line(marks->code, (int)(arm->unit * UNIT_SIZE)) !=
                                 PyCode_Addr2Line(marks->code, (int)(arm->origin * UNIT_SIZE)));
}

bool cover_branch(cover *marks, uint32_t from, uint32_t to)
{
    uint32_t block = NO_BLOCK;
    int which = flow_find_arm(&marks->graph, from, to, &block);
    if (which < 0)
        return true;
    cover_reach(marks, to);
    const flow_arm *arms = marks->graph.blocks[block].arms;
    bool *taken = marks->blocks[block].taken;
    if (taken[which])
        return !ARMS_SHARE_EVENT || taken[!which];
    taken[which] = true;
    cover_reach(marks, arms[which].origin);
    if (arms[which].counter)
        raise_counter(marks, arms[which].counter);
    return !ARMS_SHARE_EVENT || taken[!which] || speaks_for_itself(marks, &arms[!which]);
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
        memset(marks->blocks, 0, marks->graph.block_count * sizeof *marks->blocks);
        monitoring_set_local(marks->code, 0);
        switch_on(marks);
    }
}
