#include "common/flow.h"

#include <stdlib.h>

typedef struct {
    uint32_t ways_in;
    bool starts_block;
    bool is_loop_head;
    bool ends_loop; /* it is the reached second test of a numeric for */
} place;

typedef struct {
    bplua_schema *schema;
    const void *code;
    int code_size;
    bplua_stepper *step;
    place *places;
    int *pending; /* starts of blocks that are yet to be followed */
    size_t pending_count;
    size_t block_count;
} flow;

static bool is_inside(const flow *graph, int64_t offset)
{
    return offset >= 0 && offset < graph->code_size;
}

static void branch(flow *graph, int from, int64_t target)
{
    if (!is_inside(graph, target))
        return;
    place *head = &graph->places[target];
    head->is_loop_head |= target <= from;
    if (head->starts_block)
        return;
    head->starts_block = true;
    graph->pending[graph->pending_count++] = (int)target;
    graph->block_count++;
}

static void follow_block(flow *graph, int offset)
{
    bool *is_reached = graph->schema->is_reached;
    while (offset < graph->code_size && !is_reached[offset]) {
        bplua_step step = graph->step(graph->code, offset);
        graph->places[offset].ends_loop = step.kind == BPLUA_ENDS_LOOP;
        for (int word = 0; word < step.size && offset < graph->code_size; word++)
            is_reached[offset++] = true;
        if (step.kind >= BPLUA_BRANCHES)
            branch(graph, offset - 1, offset);
        if (step.kind >= BPLUA_JUMPS)
            branch(graph, offset - 1, step.target);
        if (step.kind != BPLUA_GOES_ON)
            return;
    }
}

/* Arms are told from other edges here, and from each other once all ways in are known. */
static void add_edge(flow *graph, int from, int64_t to, bp_edge_kind kind, bool is_counted)
{
    if (!is_inside(graph, to) || !graph->places[to].starts_block)
        return;
    graph->places[to].ways_in += is_counted;
    graph->schema->edges[graph->schema->edge_count++] =
        (bp_edge){(uint32_t)from, (uint32_t)to, kind};
}

static void add_edges(flow *graph, int offset, bplua_step step)
{
    int next = offset + step.size;
    bool has_both = is_inside(graph, next) && is_inside(graph, step.target) && step.target != next;
    if (step.kind >= BPLUA_BRANCHES && has_both) {
        bool is_left_to_end = step.kind == BPLUA_STARTS_LOOP && step.target > next &&
                              graph->places[step.target - 1].ends_loop;
        bp_edge_kind kind = is_left_to_end ? BP_EDGE_FLOW : BP_EDGE_ARM;
        add_edge(graph, next - 1, next, kind, !is_left_to_end);
        add_edge(graph, next - 1, step.target, kind, !is_left_to_end);
    } else if (step.kind != BPLUA_LEAVES && next <= graph->code_size) {
        add_edge(graph, next - 1, step.kind == BPLUA_JUMPS ? step.target : next, BP_EDGE_FLOW,
                 true);
    }
}

static void choose_probes(const flow *graph, bp_edge *onward, bp_edge *away)
{
    bool shares_onward = graph->places[onward->to].ways_in > 1;
    bool shares_away = graph->places[away->to].ways_in > 1;
    bool may_subtract = !graph->places[onward->from].ends_loop;
    if (shares_onward)
        onward->kind = may_subtract && !shares_away ? BP_EDGE_ARM_REST : BP_EDGE_ARM_PROBED;
    if (shares_away)
        away->kind = may_subtract ? BP_EDGE_ARM_REST : BP_EDGE_ARM_PROBED;
}

static void list_edges(flow *graph)
{
    bplua_schema *schema = graph->schema;
    graph->places[0].ways_in = 1;
    for (int offset = 0; offset < graph->code_size;) {
        bplua_step step = {BPLUA_LEAVES, 1, 0};
        if (schema->is_reached[offset])
            step = graph->step(graph->code, offset);
        add_edges(graph, offset, step);
        offset += step.size;
    }
    for (size_t index = 0; index < schema->edge_count; index++) {
        if (schema->edges[index].kind == BP_EDGE_ARM) {
            choose_probes(graph, &schema->edges[index], &schema->edges[index + 1]);
            index++;
        }
    }
}

static void list_blocks(const flow *graph)
{
    bplua_schema *schema = graph->schema;
    for (int offset = 0; offset < graph->code_size; offset++) {
        const place *head = &graph->places[offset];
        bp_block_kind kind = offset == 0 ? BP_BLOCK_ENTRY : BP_BLOCK_OTHER;
        if (head->starts_block)
            schema->blocks[schema->block_count++] =
                (bp_block){(uint32_t)offset, head->is_loop_head ? BP_BLOCK_LOOP_HEAD : kind};
    }
}

static bool analyse(flow *graph)
{
    bplua_schema *schema = graph->schema;
    branch(graph, -1, 0);
    while (graph->pending_count > 0)
        follow_block(graph, graph->pending[--graph->pending_count]);
    schema->blocks = calloc(graph->block_count + 1, sizeof(bp_block));
    schema->edges = calloc(2 * (size_t)graph->code_size + 1, sizeof(bp_edge));
    if (!schema->blocks || !schema->edges)
        return false;
    list_blocks(graph);
    list_edges(graph);
    return true;
}

bool bplua_follow_flow(bplua_schema *schema, const void *code, int code_size, bplua_stepper *step)
{
    size_t size = (size_t)code_size + 1;
    *schema = (bplua_schema){.lines = malloc(size * sizeof(bp_line)),
                             .is_reached = calloc(size, sizeof(bool))};
    flow graph = {.schema = schema,
                  .code = code,
                  .code_size = code_size,
                  .step = step,
                  .places = calloc(size, sizeof(place)),
                  .pending = malloc(size * sizeof(int))};
    bool done =
        schema->lines && schema->is_reached && graph.places && graph.pending && analyse(&graph);
    free(graph.places);
    free(graph.pending);
    return done;
}

void bplua_schema_add_line(bplua_schema *schema, int offset, uint32_t line)
{
    uint32_t shown = schema->is_reached[offset] ? line : 0;
    if (schema->line_count == 0 || schema->lines[schema->line_count - 1].line != shown)
        schema->lines[schema->line_count++] = (bp_line){(uint32_t)offset, shown};
}

bp_function *bplua_schema_register(const bplua_schema *schema, bp_module *module,
                                   bp_function_info info)
{
    bp_function *function;
    info.size = sizeof info;
    info.blocks = schema->blocks;
    info.block_count = schema->block_count;
    info.lines = schema->lines;
    info.line_count = schema->line_count;
    info.edges = schema->edges;
    info.edge_count = schema->edge_count;
    return bp_function_register(module, &info, &function) == 0 ? function : NULL;
}

void bplua_schema_fini(bplua_schema *schema)
{
    free(schema->blocks);
    free(schema->edges);
    free(schema->lines);
    free(schema->is_reached);
}
