#include "hosts/python/src/shape.h"

#include "hosts/python/src/code_reader.h"

enum { UNITS_PER_LINE = 16 };

/* The first entry starts at offset 0, and so covers the frame's set-up. */
static bool add_line(code_shape *shape, uint32_t unit, uint32_t line)
{
    bp_line *added = bp_array_push(&shape->lines);
    if (added)
        *added = (bp_line){.offset = shape->lines.count > 1 ? unit * UNIT_SIZE : 0, .line = line};
    return added != NULL;
}

/* Units that belong to no block belong to no line. Nor does the set-up, which carries the line of
 * `def`: the enclosing code runs and counts that. */
static bool list_lines(code_shape *shape, PyCodeObject *code)
{
    const flow_graph *graph = &shape->graph;
    uint32_t previous = 0;
    location_reader reader = code_locations(code);
    for (code_line_range range; code_next_line(&reader, &range);) {
        uint32_t end = Py_MIN(range.end, graph->code.unit_count);
        for (uint32_t unit = Py_MAX(range.first, graph->body); unit < end;) {
            uint32_t block = graph->block_at[unit];
            uint32_t line = block == NO_BLOCK ? 0 : (uint32_t)Py_MAX(range.line, 0);
            if (line != previous && !add_line(shape, unit, line))
                return false;
            previous = line;
            unit = block == NO_BLOCK ? unit + 1 : graph->blocks[block].end;
        }
    }
    return true;
}

bool shape_init(code_shape *shape, PyCodeObject *code)
{
    *shape = (code_shape){0};
    if (flow_init(&shape->graph, code) &&
        bp_array_reserve(&shape->lines, 1 + shape->graph.code.unit_count / UNITS_PER_LINE) &&
        list_lines(shape, code))
        return true;
    shape_fini(shape);
    return false;
}

void shape_fini(code_shape *shape)
{
    flow_fini(&shape->graph);
    bp_array_fini(&shape->lines);
}
