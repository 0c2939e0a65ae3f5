#include "hosts/python/src/describe.h"

#include "base/array.h"
#include "hosts/python/src/code_reader.h"
#include "hosts/python/src/edges.h"
#include "hosts/python/src/sources.h"
#include "hosts/python/src/text.h"

/* Each release has moved some events, so block counts on a later one cannot be vouched for. */
#define IS_UNKNOWN_RELEASE (PY_VERSION_HEX >= 0x03100000)

typedef BP_ARRAY(bp_line) line_list;

/* The first entry starts at offset 0, and so covers the frame's set-up. */
static bool add_line(line_list *lines, uint32_t unit, uint32_t line)
{
    bp_line *added = bp_array_push(lines);
    if (added)
        *added = (bp_line){.offset = lines->count > 1 ? unit * UNIT_SIZE : 0, .line = line};
    return added != NULL;
}

/* Units that belong to no block belong to no line. Nor does the set-up, which carries the line of
 * `def`: the enclosing code runs and counts that. */
static bool list_lines(line_list *lines, const flow_graph *graph, PyCodeObject *code)
{
    const uint32_t *block_at = graph->block_at;
    uint32_t previous = 0;
    location_reader reader = code_locations(code);
    for (code_line_range range; code_next_line(&reader, &range);) {
        uint32_t end = Py_MIN(range.end, graph->code.unit_count);
        for (uint32_t unit = Py_MAX(range.first, graph->body); unit < end; unit++) {
            uint32_t line = block_at[unit] == NO_BLOCK ? 0 : (uint32_t)Py_MAX(range.line, 0);
            if (line != previous && !add_line(lines, unit, line))
                return false;
            previous = line;
        }
    }
    return true;
}

static bp_block *list_blocks(const flow_graph *graph)
{
    bp_block *blocks = bp_allocate(NULL, graph->block_count * sizeof *blocks);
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

bp_function *describe_code(bp_module *module, PyCodeObject *code)
{
    flow_graph graph;
    if (!flow_init(&graph, code))
        return NULL;
    bp_function *function = NULL;
    line_list lines = {0};
    edge_list edges = {0};
    bp_block *blocks = list_blocks(&graph);
    char *name = text_copy(code->co_qualname);
    if (blocks && name && list_lines(&lines, &graph, code) &&
        edges_list(&edges, &graph, is_named(name, "<genexpr>"))) {
        uint64_t code_hash = hash_bytes(bp_hash(0, graph.bytes, graph.code.unit_count * UNIT_SIZE),
                                        code->co_exceptiontable);
        /* Annotations are worked out only if someone asks for them. */
        bool is_uncounted = sources_is_own(code->co_filename) || is_named(name, "__annotate__");
        bp_function_info info = {
            .size = sizeof info,
            .name = name[0] ? name : "<unnamed>",
            .line = (uint32_t)Py_MAX(code->co_firstlineno, 0),
            /* The table has columns, which tell apart equal lambdas on one line. */
            .code_hash = hash_bytes(code_hash, code->co_linetable),
            .code_size = graph.code.unit_count * UNIT_SIZE,
            .flags = (graph.irregular || IS_UNKNOWN_RELEASE ? BP_FUNCTION_APPROXIMATE : 0) |
                     (is_uncounted ? BP_FUNCTION_UNCOUNTED : 0),
            .blocks = blocks,
            .block_count = graph.block_count,
            .lines = lines.items,
            .line_count = lines.count,
            .edges = edges.items,
            .edge_count = edges.count};
        if (bp_function_register(module, &info, &function) != 0)
            function = NULL;
    }
    bp_free(NULL, name);
    bp_free(NULL, blocks);
    bp_array_fini(&lines);
    bp_array_fini(&edges);
    flow_fini(&graph);
    return function;
}
