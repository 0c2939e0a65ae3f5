#include "server/heap/paths.h"

#include <errno.h>

#include "base/hash.h"
#include "server/support/spelling.h"

/* Beyond this, the names of an object's fields are taken to be a dictionary's keys. */
#define MOST_EDGES_OF_A_RECORD 512

/* A nameless slot of a Lua stack. It is often the shortest way, and never what holds a leak. */
#define TEMPORARY "(temporary)"

/* ---- Choosing the type ---- */

static int closeness(const char *name, const char *wanted)
{
    size_t size = strlen(name), wanted_size = strlen(wanted);
    if (size >= wanted_size && strcmp(name + size - wanted_size, wanted) == 0) {
        if (size == wanted_size)
            return 3;
        if (strchr(".+ ", name[size - wanted_size - 1]))
            return 2;
    }
    return strstr(name, wanted) != NULL;
}

static uint32_t choose_type(const heap_graph *graph, const char *wanted, spelling *similar)
{
    uint64_t *weights = bp_allocate(NULL, graph->type_names.count * sizeof *weights);
    for (uint32_t node = 0; node < graph->root; node++)
        weights[graph->types.items[node]] += heap_size(graph, node) + 1;
    uint32_t best = HEAP_NONE;
    int best_closeness = 0;
    for (uint32_t type = 0; type < graph->type_names.count; type++) {
        if (weights[type] == 0)
            continue;
        int own = closeness(heap_type_name(graph, type), wanted);
        spelling_consider(similar, heap_type_name(graph, type));
        if (own > best_closeness ||
            (own > 0 && own == best_closeness && weights[type] > weights[best])) {
            best = type;
            best_closeness = own;
        }
    }
    bp_free(NULL, weights);
    return best;
}

/* ---- Grouping ---- */

typedef struct {
    uint32_t nearest;
    uint32_t place; /* by the distance of that one */
    uint64_t objects;
    uint64_t bytes;
} group;

typedef BP_ARRAY(group) group_list;

/* The steps along a list, from one object to another of the same type, leave a shape as it is. */
static uint64_t shape_of(const heap_graph *graph, const heap_tree *tree, const uint64_t *shapes,
                         uint32_t node)
{
    uint32_t parent = tree->parents[node];
    uint32_t type = graph->types.items[node];
    uint32_t label = heap_label(graph, tree->edges[node]);
    if (parent != graph->root && type == graph->types.items[parent] &&
        (label == HEAP_NO_LABEL || label == heap_label(graph, tree->edges[parent])))
        return shapes[parent];
    if (parent != graph->root && heap_edge_count(graph, parent) > MOST_EDGES_OF_A_RECORD)
        label = HEAP_NO_LABEL;
    return bp_hash_number(bp_hash_number(shapes[parent] + type + 1) + label);
}

static int compare_groups(const void *left, const void *right)
{
    const group *first = left, *second = right;
    return first->bytes != second->bytes ? BP_COMPARE(second->bytes, first->bytes)
                                         : BP_COMPARE(first->place, second->place);
}

static group_list group_objects(const heap_graph *graph, const heap_tree *tree, uint32_t type)
{
    group_list groups = {0};
    bp_map places = {0}; /* by shape, from 1 */
    uint64_t *shapes = heap_allocate((size_t)graph->root + 1, sizeof *shapes);
    for (uint32_t index = 1; index <= graph->root; index++) {
        uint32_t node = tree->order[index];
        shapes[node] = shape_of(graph, tree, shapes, node);
        if (graph->types.items[node] != type)
            continue;
        uint64_t *place = bp_map_insert(&places, shapes[node]);
        bool is_new = *place == 0 || *place > groups.count;
        group *alike = is_new ? bp_array_push(&groups) : &groups.items[*place - 1];
        if (is_new) {
            *alike = (group){node, index, 0, 0};
            *place = groups.count;
        }
        alike->objects++;
        alike->bytes += heap_size(graph, node);
    }
    bp_free(NULL, shapes);
    bp_map_fini(&places);
    bp_array_sort(&groups, compare_groups);
    return groups;
}

/* ---- Paths ---- */

/* Of a long path, both ends are kept. */
static void trace_path(heap_path *path, const heap_graph *graph, const heap_tree *tree,
                       uint32_t last)
{
    size_t length = 0;
    for (uint32_t node = last; node != graph->root; node = tree->parents[node])
        length++;
    path->step_count = length < HEAP_MAX_STEPS ? length : HEAP_MAX_STEPS;
    size_t skipped = length - path->step_count;
    const size_t middle = HEAP_MAX_STEPS / 2;
    for (uint32_t node = last; length-- > 0; node = tree->parents[node]) {
        if (length >= middle && length < middle + skipped)
            continue;
        size_t index = length < middle ? length : length - skipped;
        path->steps[index] = (heap_step){
            heap_label_name(graph, heap_label(graph, tree->edges[node])),
            heap_type_name(graph, graph->types.items[node]), index == middle ? skipped : 0};
    }
}

int heap_paths_find(heap_paths *found, const heap_graph *graph, const char *type, size_t most_paths,
                    bp_error *error)
{
    *found = (heap_paths){0};
    spelling similar = {.typed = type};
    uint32_t chosen = choose_type(graph, type, &similar);
    if (chosen == HEAP_NONE && similar.best)
        return bp_fail(error, -ENOENT, "the heap has no type '%.300s'; did you mean '%.300s'?",
                       type, similar.best);
    if (chosen == HEAP_NONE)
        return bp_fail(error, -ENOENT,
                       "the heap has no type '%.300s'; leave --why out to list them", type);
    found->type = heap_type_name(graph, chosen);
    heap_tree tree;
    uint32_t temporary = bp_intern_find(&graph->label_names, TEMPORARY, strlen(TEMPORARY));
    heap_tree_init(&tree, graph, (heap_last_resort){HEAP_NONE, temporary});
    group_list groups = group_objects(graph, &tree, chosen);
    for (size_t index = 0; index < groups.count; index++) {
        const group *alike = &groups.items[index];
        if (index >= most_paths) {
            found->other_objects += alike->objects;
            continue;
        }
        heap_path *path = bp_array_push(&found->paths);
        path->objects = alike->objects;
        path->bytes = alike->bytes;
        trace_path(path, graph, &tree, alike->nearest);
    }
    bp_array_fini(&groups);
    heap_tree_fini(&tree);
    return 0;
}

void heap_paths_fini(heap_paths *found)
{
    bp_array_fini(&found->paths);
}
