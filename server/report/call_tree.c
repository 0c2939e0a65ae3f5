#include "server/report/call_tree.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/map.h"
#include "server/profile/missing_frames.h"
#include "server/profile/wording.h"
#include "server/report/report_text.h"
#include "server/support/format.h"

enum { ROOT = 0, FREE_NODES = 500000, INPUT_BYTES_PER_NODE = 2, DEEPEST_INDENT = 40 };

/* ---- Growing ---- */

typedef struct {
    const profile *source;
    const bool *named; /* for each function; NULL takes whole stacks */
    call_tree *tree;
    bp_map children; /* from parent and function to node */
} tree_growth;

static uint32_t function_at(const profile *source, const profile_stack *stack, uint32_t level)
{
    return source->locations.items[stack->locations[level]].function;
}

static uint32_t enter(tree_growth *growth, uint32_t parent, uint32_t function, uint64_t value)
{
    uint64_t *child = bp_map_insert(&growth->children, (uint64_t)parent << 32 | function);
    if (*child == ROOT) {
        *child = growth->tree->count;
        *bp_array_push(growth->tree) = (call_node){.function = function, .parent = parent};
    }
    growth->tree->items[*child].total += value;
    return (uint32_t)*child;
}

/* Under recursion the outermost call counts, so that each sample does once. */
static void add_stack(tree_growth *growth, const profile_stack *stack, bool outwards)
{
    uint32_t level = stack->depth;
    while (growth->named && level > 0 &&
           !growth->named[function_at(growth->source, stack, level - 1)])
        level--;
    if (growth->named && level == 0)
        return;
    growth->tree->items[ROOT].total += stack->value;
    uint32_t node = stack->depth == 0 ? enter(growth, ROOT, PROFILE_NONE, stack->value) : ROOT;
    for (; level > 0 && level <= stack->depth; level = outwards ? level + 1 : level - 1)
        node = enter(growth, node, function_at(growth->source, stack, level - 1), stack->value);
    growth->tree->items[node].self += stack->value;
}

/* Largest first, and so a parent before its children. */
static int by_falling_total(const void *left_index, const void *right_index, void *nodes)
{
    uint32_t left = *(const uint32_t *)left_index;
    uint32_t right = *(const uint32_t *)right_index;
    int order = BP_COMPARE(((call_node *)nodes)[right].total, ((call_node *)nodes)[left].total);
    return order != 0 ? order : BP_COMPARE(left, right);
}

/* The caller frees the list, which starts with the root. */
static uint32_t *rank_nodes(const call_tree *tree)
{
    uint32_t *ranking = bp_allocate(NULL, tree->count * sizeof *ranking);
    for (uint32_t node = 0; node < tree->count; node++)
        ranking[node] = node;
    qsort_r(ranking, tree->count, sizeof *ranking, by_falling_total, tree->items);
    return ranking;
}

static int grow(tree_growth growth, bool outwards, bp_error *error)
{
    const profile *source = growth.source;
    call_tree *tree = growth.tree;
    uint64_t most = FREE_NODES + source->input_bytes / INPUT_BYTES_PER_NODE;
    bp_array_push(tree);
    for (size_t index = 0; index < source->stacks.count && tree->count <= most; index++) {
        const profile_stack *stack = &source->stacks.items[index];
        if (stack->value > 0 && !profile_folds(source, stack))
            add_stack(&growth, stack, outwards);
    }
    bp_map_fini(&growth.children);
    if (tree->count > most)
        return bp_fail(error, -E2BIG,
                       "the call tree has more nodes than the limit of %s and one for every two "
                       "bytes of the input; unpack the trace first",
                       units_count(FREE_NODES).text);
    uint32_t *ranking = rank_nodes(tree);
    for (size_t place = tree->count - 1; place > 0; place--) {
        call_node *node = &tree->items[ranking[place]];
        node->next_sibling = tree->items[node->parent].first_child;
        tree->items[node->parent].first_child = ranking[place];
    }
    bp_free(NULL, ranking);
    return 0;
}

static int find_named(const profile *source, const char *name, bool *named, bp_error *error)
{
    bool any = false;
    for (size_t index = 0; index < source->functions.count; index++)
        any |= named[index] =
            profile_function_is_named(source, &source->functions.items[index], name);
    return any ? 0 : profile_refuse_name(source, "function", name, error);
}

int call_trees_init(call_trees *trees, const profile *source, const char *name, bp_error *error)
{
    *trees = (call_trees){.source = source};
    bool *named = name ? bp_allocate(NULL, source->functions.count) : NULL;
    int status = name ? find_named(source, name, named, error) : 0;
    if (status == 0)
        status = grow((tree_growth){source, named, .tree = &trees->callees}, false, error);
    if (status == 0 && name)
        status = grow((tree_growth){source, named, .tree = &trees->callers}, true, error);
    bp_free(NULL, named);
    return status;
}

void call_trees_fini(call_trees *trees)
{
    bp_array_fini(&trees->callees);
    bp_array_fini(&trees->callers);
}

/* ---- Showing ---- */

/* Goes depth first. Start at the root with a depth of 0; it gives the root again at the end. */
static uint32_t next_node(const call_tree *tree, uint32_t node, uint32_t *depth)
{
    if (tree->items[node].first_child != ROOT) {
        ++*depth;
        return tree->items[node].first_child;
    }
    for (; node != ROOT && tree->items[node].next_sibling == ROOT; --*depth)
        node = tree->items[node].parent;
    return tree->items[node].next_sibling;
}

static void put_row(text_table *table, const profile *source, const call_node *node, size_t indent)
{
    report_put_value_cells(table, source->measure, node->total, source->whole.value);
    report_put_value_cells(table, source->measure, node->self, source->whole.value);
    if (node->function == PROFILE_NONE) {
        table_put(table, MISSING_STACK_NAME);
        table_put(table, "");
        return;
    }
    report_put_function_cells(table, source, node->function,
                              source->functions.items[node->function].line, "");
    char **name = &table->cells.items[table->cells.count - 2];
    char *indented = format_text("%*s%s", (int)MIN(indent, DEEPEST_INDENT), "", *name);
    bp_free(NULL, *name);
    *name = indented;
}

/* A call that takes all of its caller's share is part of one path, and costs no place in `top`. */
static bool *choose_nodes(const call_tree *tree, size_t top)
{
    bool *shown = bp_allocate(NULL, tree->count);
    uint32_t *ranking = rank_nodes(tree);
    shown[ROOT] = true;
    for (size_t place = 1; place < tree->count; place++) {
        const call_node *node = &tree->items[ranking[place]];
        bool is_free = node->parent != ROOT && node->total == tree->items[node->parent].total;
        shown[ranking[place]] = shown[node->parent] && (is_free || top > 0);
        top -= shown[ranking[place]] && !is_free;
    }
    bp_free(NULL, ranking);
    return shown;
}

static void print_tree(FILE *stream, const call_trees *trees, const call_tree *tree,
                       const char *title, size_t top)
{
    const char *column = measure_table[trees->source->measure].column;
    bool inwards = tree == &trees->callees;
    text_table table = {
        {"total", column, inwards ? "self" : NULL, inwards ? column : NULL, title, ""},
        .column_count = 6};
    bool *shown = choose_nodes(tree, top);
    uint32_t depth = 0;
    for (uint32_t node = ROOT; (node = next_node(tree, node, &depth)) != ROOT;)
        if (shown[node])
            put_row(&table, trees->source, &tree->items[node], depth - 1);
    report_print_section(stream, &table, tree->count - 1, "call path");
    bp_free(NULL, shown);
}

void call_trees_print(FILE *stream, const call_trees *trees, size_t top)
{
    if (trees->callees.count == 1)
        fputs("\n  no sample to show\n", stream);
    else if (trees->callers.count > 0)
        print_tree(stream, trees, &trees->callers, "function, and below it its callers", top);
    print_tree(stream, trees, &trees->callees, "function, and below it what it calls", top);
}

static void put_tree(json_writer *json, const char *key, const call_trees *trees,
                     const call_tree *tree)
{
    const profile *source = trees->source;
    json_begin_array(json, key);
    uint32_t depth = 0;
    for (uint32_t index = ROOT; (index = next_node(tree, index, &depth)) != ROOT;) {
        const call_node *node = &tree->items[index];
        json_begin_row(json);
        json_put_count(json, "depth", depth - 1);
        if (node->function == PROFILE_NONE) {
            profile_put_identity(json, &(profile_module){.name = ""},
                                 &(profile_function){.name = MISSING_STACK_NAME});
        } else {
            const profile_function *function = &source->functions.items[node->function];
            profile_put_identity(json, &source->modules.items[function->module], function);
        }
        if (tree == &trees->callees)
            profile_put_value(json, "self", source->measure, true, node->self);
        profile_put_value(json, "total", source->measure, true, node->total);
        json_end_object(json);
    }
    json_end_array(json);
}

void call_trees_put_json(json_writer *json, const call_trees *trees)
{
    if (trees->callers.count > 0)
        put_tree(json, "callers", trees, &trees->callers);
    put_tree(json, trees->callers.count > 0 ? "callees" : "tree", trees, &trees->callees);
}
