#include "jit/schema.h"

#include <stdlib.h>

#include "jit/bytecode.h"

static unsigned opcode_at(const bplj_dumped *function, int64_t offset)
{
    bool is_inside = offset >= 0 && offset < function->code_size;
    return is_inside ? bplj_opcode(bplj_instruction(function, offset)) : BPLJ_MOV;
}

/* A return that has to close upvalues is a jump to a copy of it, at the function's end. */
static bool is_closing_return(const bplj_dumped *function, int offset)
{
    int64_t target = bplj_target(bplj_instruction(function, offset), offset);
    return opcode_at(function, offset) == BPLJ_UCLO && bplj_leaves(opcode_at(function, target)) &&
           (bplj_takes_results(opcode_at(function, target)) ||
            bplj_line(function, target) == bplj_line(function, offset));
}

bplua_step bplj_step_at(const void *code, int offset)
{
    const bplj_dumped *function = code;
    unsigned opcode = opcode_at(function, offset);
    int64_t target = bplj_target(bplj_instruction(function, offset), offset);
    if (opcode <= BPLJ_LAST_TEST && offset + 1 < function->code_size)
        return (bplua_step){BPLUA_BRANCHES, 2,
                            bplj_target(bplj_instruction(function, offset + 1), offset + 1)};
    if (opcode == BPLJ_UCLO && target == offset + 1)
        return (bplua_step){BPLUA_GOES_ON, 1, 0};
    if (bplj_leaves(opcode) || is_closing_return(function, offset))
        return (bplua_step){BPLUA_LEAVES, 1, 0};
    switch (opcode) {
    case BPLJ_UCLO:
    case BPLJ_ISNEXT:
    case BPLJ_JMP:
        return (bplua_step){BPLUA_JUMPS, 1, target};
    case BPLJ_FORI:
        return (bplua_step){BPLUA_STARTS_LOOP, 1, target};
    case BPLJ_FORL:
        return (bplua_step){BPLUA_ENDS_LOOP, 1, target};
    case BPLJ_ITERL:
        return (bplua_step){BPLUA_BRANCHES, 1, target};
    default:
        return (bplua_step){BPLUA_GOES_ON, 1, 0};
    }
}

bool bplj_is_jump_of_test(const bplj_dumped *function, int offset)
{
    return opcode_at(function, offset - 1) <= BPLJ_LAST_TEST;
}

bool bplj_is_bound(const bplj_dumped *function, int offset)
{
    unsigned opcode = opcode_at(function, offset);
    if (opcode == BPLJ_UCLO)
        opcode = opcode_at(function, bplj_target(bplj_instruction(function, offset), offset));
    return bplj_takes_results(opcode) || opcode_at(function, offset) == BPLJ_ITERL ||
           bplj_is_jump_of_test(function, offset);
}

/* ---- Lines ---- */

/* Children are dumped in the order in which their closures are made. */
static uint32_t *list_child_lines(const bplj_dump *dump, size_t index, size_t *count)
{
    const bplj_dumped *functions = dump->functions.items;
    uint32_t *lines = malloc((index - functions[index].first_descendant + 1) * sizeof *lines);
    *count = 0;
    for (size_t end = index; lines && end > functions[index].first_descendant;
         end = functions[end - 1].first_descendant)
        lines[(*count)++] = functions[end - 1].first_line;
    return lines;
}

/* A closure claims the line of its `end`, and the mark of a loop the line before the loop's body.
 */
static bool list_lines(bplua_schema *schema, const bplj_dump *dump, size_t index, uint32_t *shown)
{
    const bplj_dumped *function = &dump->functions.items[index];
    size_t children_left;
    uint32_t *child_lines = list_child_lines(dump, index, &children_left);
    for (int offset = 0; child_lines && offset < function->code_size; offset++) {
        shown[offset] = bplj_line(function, offset);
        if (opcode_at(function, offset) == BPLJ_FNEW && children_left > 0)
            shown[offset] = child_lines[--children_left];
        if (opcode_at(function, offset) == BPLJ_LOOP)
            shown[offset] = 0;
        if (function->lines.left > 0)
            bplua_schema_add_line(schema, offset, shown[offset]);
    }
    free(child_lines);
    return child_lines != NULL;
}

/* ---- Waypoints ---- */

typedef struct {
    const bplj_dumped *function;
    const uint32_t *lines;
    const bp_edge *next, *end; /* of the edges that are still to be copied */
    bool has_called;
    uint32_t call_line;
} waypoint_search;

/* Its turns are what its call counts beyond the entries. */
static bool enters_generic_for(const bplj_dumped *function, int offset)
{
    bplua_step step = bplj_step_at(function, offset);
    return step.kind == BPLUA_JUMPS && opcode_at(function, step.target + 1) == BPLJ_ITERL;
}

static bool needs_waypoint(const waypoint_search *search, int offset)
{
    bool starts_line = search->lines[offset] && search->lines[offset] != search->call_line;
    return search->has_called && !bplj_is_bound(search->function, offset) &&
           (starts_line || enters_generic_for(search->function, offset));
}

static bool add_waypoints(bplua_schema *schema, const bplj_dumped *function, const uint32_t *lines)
{
    bp_edge *edges = malloc((schema->edge_count + (size_t)function->code_size) * sizeof *edges);
    waypoint_search search = {function, lines, schema->edges, schema->edges + schema->edge_count,
                              false,    0};
    size_t count = 0;
    size_t block = 0;
    for (int offset = 0; edges && offset < function->code_size; offset++) {
        bool starts_block =
            block < schema->block_count && schema->blocks[block].offset == (uint32_t)offset;
        block += starts_block;
        search.has_called &= !starts_block && schema->is_reached[offset];
        if (needs_waypoint(&search, offset)) {
            edges[count++] = (bp_edge){(uint32_t)offset, (uint32_t)offset, BP_EDGE_WAYPOINT};
            search.has_called = false;
        }
        if (bplj_is_call(opcode_at(function, offset))) {
            search.has_called = true;
            search.call_line = lines[offset];
        }
        while (search.next < search.end && search.next->from == (uint32_t)offset)
            edges[count++] = *search.next++;
    }
    free(schema->edges);
    schema->edges = edges;
    schema->edge_count = count;
    return edges != NULL;
}

static void probe_all_arms(bplua_schema *schema)
{
    for (bp_edge *edge = schema->edges; edge < schema->edges + schema->edge_count; edge++)
        edge->kind = edge->kind == BP_EDGE_ARM_REST ? BP_EDGE_ARM_PROBED : edge->kind;
}

bool bplj_schema_init(bplua_schema *schema, const bplj_dump *dump, size_t index)
{
    const bplj_dumped *function = &dump->functions.items[index];
    uint32_t *lines = malloc((size_t)function->code_size * sizeof *lines);
    bool done = bplua_follow_flow(schema, function, function->code_size, bplj_step_at) && lines &&
                list_lines(schema, dump, index, lines) && add_waypoints(schema, function, lines);
    if (done)
        probe_all_arms(schema);
    free(lines);
    return done;
}

/* The order of a constant table's fields differs from run to run, so the objects count as a sum of
 * their bytes. Waypoints follow from the lines, which are otherwise left out. */
uint64_t bplj_code_hash(const bplj_dumped *function, const bplua_schema *schema)
{
    uint64_t sum = function->parameter_count;
    for (size_t index = 0; index < function->objects.left; index++) {
        uint64_t mixed = (function->objects.next[index] + 1U) * 0x9E3779B97F4A7C15U;
        sum += (mixed ^ mixed >> 29) * 0xBF58476D1CE4E5B9U;
    }
    uint64_t hash = bp_hash(sum, function->code.next, function->code.left);
    hash = bp_hash(hash, function->numbers.next, function->numbers.left);
    return bp_hash(hash, schema->edges, schema->edge_count * sizeof(bp_edge));
}
