#include "hosts/python/src/describe.h"

#include "base/array.h"
#include "hosts/python/src/edges.h"
#include "hosts/python/src/text.h"

static bp_block *list_blocks(const flow_graph *graph)
{
    bp_block *blocks = bp_reallocate(NULL, NULL, graph->block_count, sizeof *blocks);
    for (uint32_t i = 0; blocks && i < graph->block_count; i++) {
        blocks[i].offset = graph->blocks[i].first * UNIT_SIZE;
        if (graph->blocks[i].loop_head)
            blocks[i].kind = BP_BLOCK_LOOP_HEAD;
        else
            blocks[i].kind = i == 0 ? BP_BLOCK_ENTRY : BP_BLOCK_OTHER;
    }
    return blocks;
}

static uint64_t hash_bytes(uint64_t previous, PyObject *bytes)
{
    return bp_hash(previous, PyBytes_AS_STRING(bytes), (size_t)PyBytes_GET_SIZE(bytes));
}

static bool is_named(const char *qualified_name, const char *name)
{
    const char *dot = strrchr(qualified_name, '.');
    return strcmp(dot ? dot + 1 : qualified_name, name) == 0;
}

static bp_function *describe_shape(bp_module *module, PyCodeObject *code, const code_shape *shape,
                                   bool is_own)
{
    const flow_graph *graph = &shape->graph;
    bp_function *function = NULL;
    edge_list edges = {0};
    bp_block *blocks = list_blocks(graph);
    char *name = text_copy(code->co_qualname);
    if (blocks && name && edges_list(&edges, graph, is_named(name, "<genexpr>"))) {
        uint64_t code_hash = hash_bytes(graph->hash, code->co_exceptiontable);
        /* Annotations are worked out only if someone asks for them. */
        bool is_uncounted = is_own || is_named(name, "__annotate__");
        bp_function_info info = {
            .size = sizeof info,
            .name = name[0] ? name : "<unnamed>",
            .line = (uint32_t)Py_MAX(code->co_firstlineno, 0),
            /* The table has columns, which tell apart equal lambdas on one line. */
            .code_hash = hash_bytes(code_hash, code->co_linetable),
            .code_size = graph->code.unit_count * UNIT_SIZE,
            .flags = (graph->irregular || IS_UNKNOWN_RELEASE ? BP_FUNCTION_APPROXIMATE : 0) |
                     (is_uncounted ? BP_FUNCTION_UNCOUNTED : 0),
            .blocks = blocks,
            .block_count = graph->block_count,
            .lines = shape->lines.items,
            .line_count = shape->lines.count,
            .edges = edges.items,
            .edge_count = edges.count};
        if (bp_function_register(module, &info, &function) != 0)
            function = NULL;
    }
    bp_free(NULL, name);
    bp_free(NULL, blocks);
    bp_array_fini(&edges);
    return function;
}

bp_function *describe_code(bp_module *module, PyCodeObject *code, const code_shape *shape,
                           bool is_own)
{
    if (shape)
        return describe_shape(module, code, shape, is_own);
    code_shape own;
    bp_function *function =
        shape_init(&own, code) ? describe_shape(module, code, &own, is_own) : NULL;
    shape_fini(&own);
    return function;
}
