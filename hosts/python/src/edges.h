/* A function's flow graph, as the provider wants it described. */
#ifndef HOSTS_PYTHON_EDGES_H
#define HOSTS_PYTHON_EDGES_H

#include "hosts/python/src/flow.h"

#include <blockpipe/provider.h>

#include "base/array.h"

typedef BP_ARRAY(bp_edge) edge_list;

/* False if memory ran out. Every loop of a generator expression is part of one run of its line. */
bool edges_list(edge_list *edges, const flow_graph *graph, bool is_generator_expression);

#endif
