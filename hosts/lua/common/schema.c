#include "common/schema.h"

#include <string.h>

#include "common/bytecode.h"

static bplua_step step_at(const void *code, int offset)
{
    const bplua_prototype *prototype = code;
    uint32_t instruction = prototype->code[offset];
    int64_t next = (int64_t)offset + 1;
    if (bplua_is_test(bplua_opcode_of(instruction)))
        return next < prototype->code_size
                   ? (bplua_step){BPLUA_BRANCHES, 2,
                                  next + 1 + bplua_jump_distance(prototype->code[next])}
                   : (bplua_step){BPLUA_LEAVES, 1, 0};
    switch (bplua_opcode_of(instruction)) {
    case BPLUA_JMP:
        return (bplua_step){BPLUA_JUMPS, 1, next + bplua_jump_distance(instruction)};
    case BPLUA_LFALSESKIP:
        return (bplua_step){BPLUA_JUMPS, 1, next + 1};
    case BPLUA_FORPREP:
        return (bplua_step){BPLUA_STARTS_LOOP, 1, next + bplua_operand_bx(instruction) + 1};
    case BPLUA_FORLOOP:
        return (bplua_step){BPLUA_ENDS_LOOP, 1, next - bplua_operand_bx(instruction)};
    case BPLUA_TFORPREP:
        return (bplua_step){BPLUA_JUMPS, 1, next + bplua_operand_bx(instruction)};
    case BPLUA_TFORLOOP:
        return (bplua_step){BPLUA_BRANCHES, 1, next - bplua_operand_bx(instruction)};
    case BPLUA_RETURN:
    case BPLUA_RETURN0:
    case BPLUA_RETURN1:
        return (bplua_step){BPLUA_LEAVES, 1, 0};
    default: /* a tail call too: the return after it runs if a C function yields */
        return (bplua_step){BPLUA_GOES_ON, 1, 0};
    }
}

/* A main chunk's prologue claims line 1, whatever stands there, and a closure its `end`. */
static uint32_t shown_line(const bplua_prototype *prototype, int offset, uint32_t line)
{
    uint32_t instruction = prototype->code[offset];
    if (offset == 0 && prototype->is_vararg && prototype->first_line == 0)
        return 0;
    /* Where a `break` lands, variables are closed on the loop's last line, which it did not run. */
    unsigned before = offset > 0 ? bplua_opcode_of(prototype->code[offset - 1]) : BPLUA_MOVE;
    if (bplua_opcode_of(instruction) == BPLUA_CLOSE && prototype->line_steps[offset] == 0 &&
        (before == BPLUA_JMP || before == BPLUA_CLOSE))
        return 0;
    if (bplua_opcode_of(instruction) == BPLUA_CLOSURE &&
        bplua_operand_bx(instruction) < prototype->child_count)
        return (uint32_t)prototype->children[bplua_operand_bx(instruction)]->first_line;
    return line;
}

/* Lines are stored as steps from the instruction before, with an absolute line now and then. */
static void list_lines(bplua_schema *schema, const bplua_prototype *prototype)
{
    uint32_t line = (uint32_t)prototype->first_line;
    int absolute = 0;
    for (int offset = 0; offset < prototype->code_size; offset++) {
        if (prototype->line_steps[offset] != BPLUA_LINE_IS_ABSOLUTE)
            line += (uint32_t)prototype->line_steps[offset];
        else if (absolute < prototype->absolute_line_count)
            line = (uint32_t)prototype->absolute_lines[absolute++].line;
        bplua_schema_add_line(schema, offset, shown_line(prototype, offset, line));
    }
}

/* The interpreter cannot watch which way these go: the first instruction has the probe for calls,
 * and a generic for's test runs with the call before it. Neither is a branch between lines then. */
static void drop_unwatched_branches(bplua_schema *schema, const bplua_prototype *prototype)
{
    for (size_t index = 0; index + 1 < schema->edge_count; index++) {
        bp_edge *onward = &schema->edges[index];
        unsigned opcode = bplua_opcode_of(prototype->code[onward->from]);
        bool is_first = onward->from == (opcode == BPLUA_JMP);
        if (onward->kind == BP_EDGE_ARM_PROBED && (is_first || opcode == BPLUA_TFORLOOP) &&
            onward[1].from == onward->from)
            onward[0].kind = onward[1].kind = BP_EDGE_FLOW;
    }
}

bool bplua_schema_init(bplua_schema *schema, const bplua_prototype *prototype)
{
    if (!bplua_follow_flow(schema, prototype, prototype->code_size, step_at))
        return false;
    drop_unwatched_branches(schema, prototype);
    if (prototype->line_step_count >= prototype->code_size)
        list_lines(schema, prototype);
    return true;
}

static uint64_t hash_constant(uint64_t hash, const bplua_value *constant)
{
    const char *text = bplua_value_text(constant);
    hash = bp_hash(hash, &constant->tag, 1);
    if (text)
        return bp_hash(hash, text, strlen(text) + 1);
    if (constant->tag == BPLUA_TAG_INTEGER)
        return bp_hash(hash, &constant->as.integer, sizeof(lua_Integer));
    if (constant->tag == BPLUA_TAG_FLOAT)
        return bp_hash(hash, &constant->as.number, sizeof(lua_Number));
    return hash;
}

uint64_t bplua_code_hash(const bplua_prototype *prototype)
{
    uint64_t hash = bp_hash(0, &prototype->parameter_count, 1);
    hash = bp_hash(hash, prototype->code, (size_t)prototype->code_size * sizeof(uint32_t));
    for (int index = 0; index < prototype->constant_count; index++)
        hash = hash_constant(hash, &prototype->constants[index]);
    return hash;
}

bp_function *bplua_register_function(bp_module *module, const bplua_prototype *prototype,
                                     const char *name, uint32_t position)
{
    bp_function *function = NULL;
    bplua_schema schema;
    bp_function_info info = {.name = name,
                             .line = (uint32_t)prototype->first_line,
                             .position = position,
                             .code_hash = bplua_code_hash(prototype),
                             .code_size = (uint32_t)prototype->code_size};
    if (bplua_schema_init(&schema, prototype))
        function = bplua_schema_register(&schema, module, info);
    bplua_schema_fini(&schema);
    return function;
}
