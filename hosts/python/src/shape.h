/* A code object's blocks and lines, worked out once for all that need them. */
#ifndef HOSTS_PYTHON_SHAPE_H
#define HOSTS_PYTHON_SHAPE_H

#include "hosts/python/src/flow.h"

#include <blockpipe/provider.h>

#include "base/array.h"

typedef struct {
    flow_graph graph;
    BP_ARRAY(bp_line) lines; /* by rising offset */
} code_shape;

/* False if memory ran out. The shape borrows from the code, and needs no GIL. */
bool shape_init(code_shape *shape, PyCodeObject *code);

/* Harmless on a zeroed one. */
void shape_fini(code_shape *shape);

#endif
