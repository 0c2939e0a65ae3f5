/* Why the objects of a type are alive: the shortest path from a root to each, with those that run
 * alike taken together. */
#ifndef SERVER_HEAP_PATHS_H
#define SERVER_HEAP_PATHS_H

#include "base/error.h"
#include "server/heap/graph.h"

#define HEAP_MAX_STEPS 32

/* The texts are the graph's. */
typedef struct {
    const char *field; /* that leads here, or "": in the first step, why it is a root */
    const char *type;
    uint64_t skipped; /* how many steps before this one are left out */
} heap_step;

/* The steps lead to the nearest of the objects. */
typedef struct {
    uint64_t objects;
    uint64_t bytes;
    heap_step steps[HEAP_MAX_STEPS];
    size_t step_count;
} heap_path;

typedef struct {
    const char *type;
    BP_ARRAY(heap_path) paths; /* by falling bytes */
    uint64_t other_objects;    /* that none of them stands for */
} heap_paths;

/* `type` is a whole name, or else the last words of one, or else any part. Of several that match
 * the one with the most bytes is taken. Fails with -ENOENT if none does. */
int heap_paths_find(heap_paths *found, const heap_graph *graph, const char *type, size_t most_paths,
                    bp_error *error);
void heap_paths_fini(heap_paths *found);

#endif
