#include "common/schema.h"

#include <stdlib.h>
#include <string.h>

#include "common/bytecode.h"

enum { REACHED = 1, STARTS_BLOCK = 2, LOOP_HEAD = 4 };

typedef struct {
    const bplua_prototype *prototype;
    uint8_t *marks; /* for each instruction */
    int *pending;   /* starts of blocks that are yet to be followed */
    size_t pending_count;
    size_t block_count;
} flow;

static void branch(flow *graph, int from, int64_t target)
{
    if (target < 0 || target >= graph->prototype->code_size)
        return;
    if (target <= from)
        graph->marks[target] |= LOOP_HEAD;
    if (graph->marks[target] & STARTS_BLOCK)
        return;
    graph->marks[target] |= STARTS_BLOCK;
    graph->pending[graph->pending_count++] = (int)target;
    graph->block_count++;
}

static void follow_test(flow *graph, int offset)
{
    int jump = offset + 1;
    if (jump >= graph->prototype->code_size)
        return;
    graph->marks[jump] |= REACHED;
    branch(graph, jump, (int64_t)jump + 1);
    branch(graph, jump, (int64_t)jump + 1 + bplua_jump_distance(graph->prototype->code[jump]));
}

/* Notes where the instruction can branch to. Returns whether its block goes on after it. */
static bool follow_instruction(flow *graph, int offset)
{
    uint32_t instruction = graph->prototype->code[offset];
    int64_t next = (int64_t)offset + 1;
    if (bplua_is_test(bplua_opcode_of(instruction))) {
        follow_test(graph, offset);
        return false;
    }
    switch (bplua_opcode_of(instruction)) {
    case BPLUA_JMP:
        branch(graph, offset, next + bplua_jump_distance(instruction));
        return false;
    case BPLUA_LFALSESKIP:
        branch(graph, offset, next + 1);
        return false;
    case BPLUA_FORPREP:
        branch(graph, offset, next);
        branch(graph, offset, next + bplua_operand_bx(instruction) + 1);
        return false;
    case BPLUA_TFORPREP:
        branch(graph, offset, next + bplua_operand_bx(instruction));
        return false;
    case BPLUA_FORLOOP:
    case BPLUA_TFORLOOP:
        branch(graph, offset, next);
        branch(graph, offset, next - bplua_operand_bx(instruction));
        return false;
    case BPLUA_RETURN:
    case BPLUA_RETURN0:
    case BPLUA_RETURN1:
        return false;
    default: /* a tail call too: the return after it runs if a C function yields */
        return true;
    }
}

static void follow_all(flow *graph)
{
    branch(graph, -1, 0);
    while (graph->pending_count > 0) {
        int offset = graph->pending[--graph->pending_count];
        for (; offset < graph->prototype->code_size && !(graph->marks[offset] & REACHED);
             offset++) {
            graph->marks[offset] |= REACHED;
            if (!follow_instruction(graph, offset))
                break;
        }
    }
}

static bool list_blocks(bplua_schema *schema, const flow *graph)
{
    schema->blocks = calloc(graph->block_count + 1, sizeof(bp_block));
    if (!schema->blocks)
        return false;
    for (int offset = 0; offset < graph->prototype->code_size; offset++) {
        uint8_t marks = graph->marks[offset];
        if (!(marks & STARTS_BLOCK))
            continue;
        bp_block_kind kind = offset == 0 ? BP_BLOCK_ENTRY : BP_BLOCK_OTHER;
        schema->blocks[schema->block_count++] =
            (bp_block){(uint32_t)offset, marks & LOOP_HEAD ? BP_BLOCK_LOOP_HEAD : kind};
    }
    return true;
}

/* Lines are stored as steps from the instruction before, with an absolute line now and then. */
static bool list_lines(bplua_schema *schema, const flow *graph)
{
    const bplua_prototype *prototype = graph->prototype;
    if (prototype->line_step_count < prototype->code_size)
        return true;
    schema->lines = calloc((size_t)prototype->code_size + 1, sizeof(bp_line));
    if (!schema->lines)
        return false;
    uint32_t line = (uint32_t)prototype->first_line;
    int absolute = 0;
    for (int offset = 0; offset < prototype->code_size; offset++) {
        if (prototype->line_steps[offset] != BPLUA_LINE_IS_ABSOLUTE)
            line += (uint32_t)prototype->line_steps[offset];
        else if (absolute < prototype->absolute_line_count)
            line = (uint32_t)prototype->absolute_lines[absolute++].line;
        /* A main chunk's prologue claims line 1, whatever stands there. */
        bool is_prologue = offset == 0 && prototype->is_vararg && prototype->first_line == 0;
        uint32_t shown = graph->marks[offset] & REACHED && !is_prologue ? line : 0;
        if (schema->line_count == 0 || schema->lines[schema->line_count - 1].line != shown)
            schema->lines[schema->line_count++] = (bp_line){(uint32_t)offset, shown};
    }
    return true;
}

bool bplua_schema_init(bplua_schema *schema, const bplua_prototype *prototype)
{
    size_t size = (size_t)prototype->code_size + 1;
    flow graph = {prototype, calloc(size, 1), calloc(size, sizeof(int)), 0, 0};
    bool done = graph.marks && graph.pending;
    *schema = (bplua_schema){0};
    if (done) {
        follow_all(&graph);
        done = list_blocks(schema, &graph) && list_lines(schema, &graph);
    }
    free(graph.marks);
    free(graph.pending);
    return done;
}

void bplua_schema_fini(bplua_schema *schema)
{
    free(schema->blocks);
    free(schema->lines);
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
    if (bplua_schema_init(&schema, prototype)) {
        bp_function_info info = {.size = sizeof info,
                                 .name = name,
                                 .line = (uint32_t)prototype->first_line,
                                 .position = position,
                                 .code_hash = bplua_code_hash(prototype),
                                 .code_size = (uint32_t)prototype->code_size,
                                 .blocks = schema.blocks,
                                 .block_count = schema.block_count,
                                 .lines = schema.lines,
                                 .line_count = schema.line_count};
        if (bp_function_register(module, &info, &function) != 0)
            function = NULL;
    }
    bplua_schema_fini(&schema);
    return function;
}
