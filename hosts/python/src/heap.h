/* Lists the main interpreter's objects. It needs the GIL, runs no Python code, and leaves nothing
 * behind in the heap. */
#ifndef HOSTS_PYTHON_HEAP_H
#define HOSTS_PYTHON_HEAP_H

#include <blockpipe/memory.h>

/* A callback for the provider. */
void heap_list(void *unused, bp_heap *heap);

#endif
