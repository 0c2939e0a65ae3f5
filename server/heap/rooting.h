/* Gives a place to the objects that no root leads to: garbage, and what native code holds. */
#ifndef SERVER_HEAP_ROOTING_H
#define SERVER_HEAP_ROOTING_H

#include "server/heap/graph.h"

/* Hangs them under the root, with the label HEAP_UNROOTED. Their edges to the other objects are
 * dropped, so that garbage takes no share of what is alive. */
void heap_root_the_rest(heap_graph *graph);

#endif
