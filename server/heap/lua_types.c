#include "server/heap/lua_types.h"

#include "base/buffer.h"
#include "base/map.h"

/* A table that holds more tables than this under string keys is a dictionary, not a record. */
#define MOST_TABLES_IN_A_RECORD 32
#define LONGEST_NAME 120

typedef struct {
    heap_graph *graph;
    heap_tree tree;
    uint32_t table, thread, garbage;     /* types */
    uint32_t metatable, unrooted, index; /* labels */
    uint8_t *table_children;             /* by node, up to a limit */
    bp_map locals;                       /* by node, the label of a variable that holds it */
    bp_buffer name;
} namer;

static uint32_t find_text(const bp_intern *texts, const char *text)
{
    return bp_intern_find(texts, text, strlen(text));
}

static uint32_t label_into(const namer *self, uint32_t node)
{
    return heap_label(self->graph, self->tree.edges[node]);
}

static void count_table_children(namer *self)
{
    const heap_graph *graph = self->graph;
    for (uint32_t node = 0; node < graph->root; node++) {
        uint8_t *count = &self->table_children[self->tree.parents[node]];
        *count += graph->types.items[node] == self->table && *count < UINT8_MAX;
    }
}

static void find_locals(namer *self)
{
    const heap_graph *graph = self->graph;
    for (uint32_t node = 0; node < graph->root; node++) {
        const uint32_t *first = &graph->first_edges.items[node];
        for (uint32_t edge = first[0]; graph->types.items[node] == self->thread && edge < first[1];
             edge++) {
            const char *name = heap_label_name(graph, heap_label(graph, edge));
            if (*name && *name != '(')
                *bp_map_insert(&self->locals, graph->targets.items[edge]) = heap_label(graph, edge);
        }
    }
}

/* The globals, the registry and package.loaded are large, but their keys are worth showing. */
static bool is_dictionary(const namer *self, uint32_t node)
{
    const heap_graph *graph = self->graph;
    const char *field = heap_label_name(graph, label_into(self, node));
    return node != graph->root && self->table_children[node] > MOST_TABLES_IN_A_RECORD &&
           self->tree.parents[node] != graph->root && strcmp(field, "_LOADED") != 0 &&
           strncmp(heap_type_name(graph, graph->types.items[node]), "table", 5) == 0;
}

/* The field or variable that holds it, or NULL. Names in brackets are the interpreter's own. */
static const char *holder_of(const namer *self, uint32_t node)
{
    const char *field = heap_label_name(self->graph, label_into(self, node));
    const uint64_t *local = *field == '(' ? bp_map_find(&self->locals, node) : NULL;
    if (local)
        return heap_label_name(self->graph, (uint32_t)*local);
    return *field && *field != '(' && !is_dictionary(self, self->tree.parents[node]) ? field : NULL;
}

static uint32_t follow(const heap_graph *graph, uint32_t node, uint32_t label)
{
    const uint32_t *first = &graph->first_edges.items[node];
    for (uint32_t edge = first[0]; edge < first[1]; edge++)
        if (heap_label(graph, edge) == label)
            return graph->targets.items[edge];
    return HEAP_NONE;
}

/* A class is a metatable, or the __index of one that has no name itself. */
static const char *class_of(const namer *self, uint32_t node)
{
    const heap_graph *graph = self->graph;
    uint32_t edge = graph->first_edges.items[node];
    if (heap_edge_count(graph, node) == 0 || heap_label(graph, edge) != self->metatable)
        return NULL;
    uint32_t metatable = graph->targets.items[edge];
    const char *name = holder_of(self, metatable);
    if (name && strcmp(name, "__index") != 0)
        return name;
    uint32_t class = heap_edge_count(graph, metatable) <= 2 * MOST_TABLES_IN_A_RECORD
                         ? follow(graph, metatable, self->index)
                         : HEAP_NONE;
    name = class != HEAP_NONE ? holder_of(self, class) : NULL;
    return name && strcmp(name, "__index") != 0 ? name : NULL;
}

/* Its parent has its name by now. */
static uint32_t name_table(namer *self, uint32_t node)
{
    heap_graph *graph = self->graph;
    const char *outer = heap_type_name(graph, graph->types.items[self->tree.parents[node]]);
    const char *field = heap_label_name(graph, label_into(self, node));
    const char *class = class_of(self, node);
    bp_buffer_clear(&self->name);
    if (class)
        bp_buffer_put_text(&self->name, class);
    else if (holder_of(self, node))
        bp_buffer_printf(&self->name, "table %s", holder_of(self, node));
    else if (*field == '(' && strcmp(field, "(key)") != 0)
        return self->table;
    else if (strstr(outer, "[][][]") || strlen(outer) > LONGEST_NAME)
        bp_buffer_put_text(&self->name, outer);
    else
        bp_buffer_printf(&self->name, "%s%s[]", strncmp(outer, "table", 5) == 0 ? "" : "table ",
                         outer);
    return bp_intern_add(&graph->type_names, self->name.bytes, self->name.size, NULL);
}

void heap_name_lua_types(heap_graph *graph)
{
    if (find_text(&graph->type_names, "(Lua state)") == BP_INTERN_NONE)
        return;
    namer self = {graph,
                  .table = find_text(&graph->type_names, "table"),
                  .thread = find_text(&graph->type_names, "thread"),
                  .garbage = bp_intern_add(&graph->type_names, "(garbage)", 9, NULL),
                  .metatable = find_text(&graph->label_names, "(metatable)"),
                  .unrooted = find_text(&graph->label_names, HEAP_UNROOTED),
                  .index = find_text(&graph->label_names, "__index"),
                  .table_children = bp_allocate(NULL, (size_t)graph->root + 1)};
    /* What a function holds for the moment must not rename a table from one snapshot to the next.
     */
    heap_tree_init(&self.tree, graph, (heap_last_resort){self.thread, HEAP_NONE});
    find_locals(&self);
    count_table_children(&self);
    uint32_t *types = graph->types.items;
    for (uint32_t index = 1; index <= graph->root; index++) {
        uint32_t node = self.tree.order[index];
        uint32_t parent = self.tree.parents[node];
        bool is_unrooted = parent == graph->root && label_into(&self, node) == self.unrooted;
        if ((is_unrooted && !graph->incomplete) || types[parent] == self.garbage)
            types[node] = self.garbage;
        else if (types[node] == self.table && !is_unrooted)
            types[node] = name_table(&self, node);
    }
    heap_tree_fini(&self.tree);
    bp_free(NULL, self.table_children);
    bp_map_fini(&self.locals);
    bp_buffer_fini(&self.name);
}
