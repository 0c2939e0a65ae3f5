#include "server/export/flame_tree.h"

#include <math.h>
#include <stdlib.h>

#include "base/map.h"
#include "server/export/labels.h"

/* A frame takes four bytes or more in a trace that is not gzipped. */
enum { ROOT = 0, INPUT_BYTES_PER_NODE = 2 };

typedef struct {
    const export_label *label;
    uint32_t number; /* in the output; 0, which is the root's, until it is used */
} tree_frame;

/* A node comes after its parent. */
typedef struct {
    uint32_t parent;
    uint32_t frame;
    uint32_t depth;
    uint32_t first_child; /* ROOT ends these lists */
    uint32_t next_sibling;
    uint64_t values[SIDE_COUNT];
    uint64_t waiting_ns;
    uint64_t idle_ns;
} tree_node;

typedef struct {
    export_labels labels[SIDE_COUNT];
    BP_ARRAY(tree_frame) frames; /* the new side's labels, then those that only the base has */
    BP_ARRAY(tree_node) nodes;
    bp_map children;        /* from parent and frame to node */
    profile_indexes listed; /* the nodes to write */
    uint64_t room;          /* for further nodes */
    bool overflowed;
    bool inverted;
} call_tree;

/* ROOT if it would be a new node, and there is no room for one. */
static uint32_t child_of(call_tree *tree, uint32_t parent, uint32_t frame)
{
    uint64_t key = (uint64_t)parent << 32 | frame;
    if (tree->room == 0 && !bp_map_find(&tree->children, key)) {
        tree->overflowed = true;
        return ROOT;
    }
    uint64_t *child = bp_map_insert(&tree->children, key);
    if (*child == ROOT) {
        tree->room--;
        *child = tree->nodes.count;
        uint32_t depth = tree->nodes.items[parent].depth + 1;
        *bp_array_push(&tree->nodes) =
            (tree_node){.parent = parent, .frame = frame, .depth = depth};
    }
    return (uint32_t)*child;
}

/* `frame_of_label` is NULL for the new side, whose labels are the frames. */
static void add_stacks(call_tree *tree, pairing_side side, const uint32_t *frame_of_label)
{
    const profile *source = tree->labels[side].source;
    profile_indexes path = {0};
    tree->room += FLAME_TREE_FREE_NODES + source->input_bytes / INPUT_BYTES_PER_NODE;
    for (size_t index = 0; index < source->stacks.count; index++) {
        const profile_stack *stack = &source->stacks.items[index];
        if (stack->value == 0)
            continue;
        export_labels_of_stack(&tree->labels[side], stack, &path);
        uint32_t node = ROOT;
        for (size_t level = 0; level < path.count; level++) {
            uint32_t label = path.items[tree->inverted ? path.count - 1 - level : level];
            uint32_t child = child_of(tree, node, frame_of_label ? frame_of_label[label] : label);
            if (child == ROOT)
                break;
            node = child;
        }
        tree->nodes.items[node].values[side] += stack->value;
        if (side == SIDE_NEW && stack->waiting)
            tree->nodes.items[node].waiting_ns += stack->ns;
        if (side == SIDE_NEW && profile_folds(source, stack))
            tree->nodes.items[node].idle_ns += stack->ns;
    }
    bp_array_fini(&path);
}

static void share_frame(uint32_t *frame_of_label, uint32_t base_label, uint32_t new_label)
{
    if (base_label != PROFILE_NONE && new_label != PROFILE_NONE)
        frame_of_label[base_label] = new_label;
}

static void add_base(call_tree *tree, const pairing *changes)
{
    export_labels *base = &tree->labels[SIDE_BASE];
    const export_labels *newer = &tree->labels[SIDE_NEW];
    export_labels_init(base, changes->profiles[SIDE_BASE]);
    uint32_t *frame_of_label = bp_allocate(NULL, (base->list.count + 1) * sizeof *frame_of_label);
    for (size_t label = 0; label < base->list.count; label++) {
        frame_of_label[label] = (uint32_t)tree->frames.count;
        bp_array_push(&tree->frames)->label = &base->list.items[label];
    }
    share_frame(frame_of_label, base->no_stack, newer->no_stack);
    share_frame(frame_of_label, base->truncated, newer->truncated);
    for (size_t function = 0; function < newer->source->functions.count; function++) {
        const function_pair *pair = &changes->pairs.items[changes->pair_of[SIDE_NEW][function]];
        if (pair->functions[SIDE_BASE])
            share_frame(
                frame_of_label,
                base->of_function[pair->functions[SIDE_BASE] - base->source->functions.items],
                newer->of_function[function]);
    }
    add_stacks(tree, SIDE_BASE, frame_of_label);
    bp_free(NULL, frame_of_label);
}

static void add_to_callers(call_tree *tree)
{
    for (size_t index = tree->nodes.count - 1; index > ROOT; index--) {
        const tree_node *node = &tree->nodes.items[index];
        tree_node *parent = &tree->nodes.items[node->parent];
        parent->values[SIDE_BASE] += node->values[SIDE_BASE];
        parent->values[SIDE_NEW] += node->values[SIDE_NEW];
        parent->waiting_ns += node->waiting_ns;
        parent->idle_ns += node->idle_ns;
    }
}

static double share(uint64_t part, uint64_t whole)
{
    return (double)part / (double)(whole > 0 ? whole : 1);
}

/* The node's largest share in any of the views that the page offers. */
static double width_of(const call_tree *tree, uint32_t index)
{
    const tree_node *node = &tree->nodes.items[index];
    const tree_node *root = &tree->nodes.items[ROOT];
    uint64_t own = node->values[SIDE_NEW];
    uint64_t whole = root->values[SIDE_NEW];
    return fmax(fmax(share(node->values[SIDE_BASE], root->values[SIDE_BASE]), share(own, whole)),
                fmax(share(own - node->waiting_ns, whole - root->waiting_ns),
                     share(own - node->idle_ns, whole - root->idle_ns)));
}

/* Widest first, and so a parent before its children. */
static int compare_widths(const void *left_index, const void *right_index, void *tree)
{
    uint32_t left = *(const uint32_t *)left_index;
    uint32_t right = *(const uint32_t *)right_index;
    int order = BP_COMPARE(width_of(tree, right), width_of(tree, left));
    return order != 0 ? order : BP_COMPARE(left, right);
}

static int compare_names(const void *left_index, const void *right_index, void *user)
{
    const call_tree *tree = user;
    uint32_t left = tree->nodes.items[*(const uint32_t *)left_index].frame;
    uint32_t right = tree->nodes.items[*(const uint32_t *)right_index].frame;
    if (left == right)
        return 0;
    int order = strcmp(tree->frames.items[left].label->text, tree->frames.items[right].label->text);
    return order != 0 ? order : BP_COMPARE(left, right);
}

/* Links the nodes that are kept to their parents, in the order of their names. */
static void link_widest(call_tree *tree, size_t most_nodes)
{
    size_t count = tree->nodes.count - 1;
    uint32_t *kept = bp_allocate(NULL, (count + 1) * sizeof *kept);
    for (uint32_t index = 0; index < count; index++)
        kept[index] = index + 1;
    if (count > most_nodes) {
        qsort_r(kept, count, sizeof *kept, compare_widths, tree);
        count = most_nodes;
    }
    qsort_r(kept, count, sizeof *kept, compare_names, tree);
    while (count-- > 0) {
        tree_node *node = &tree->nodes.items[kept[count]];
        node->next_sibling = tree->nodes.items[node->parent].first_child;
        tree->nodes.items[node->parent].first_child = kept[count];
    }
    bp_free(NULL, kept);
}

static void list_depth_first(call_tree *tree)
{
    const tree_node *nodes = tree->nodes.items;
    uint32_t node = ROOT;
    do {
        *bp_array_push(&tree->listed) = node;
        if (nodes[node].first_child != ROOT) {
            node = nodes[node].first_child;
            continue;
        }
        while (node != ROOT && nodes[node].next_sibling == ROOT)
            node = nodes[node].parent;
        node = nodes[node].next_sibling;
    } while (node != ROOT);
}

static void write_frame(json_writer *json, const char *name, const char *module, uint32_t line)
{
    json_begin_object(json, NULL);
    json_put_text(json, "name", name);
    json_put_text(json, "module", module);
    json_put_measured(json, "line", line > 0, line);
    json_end_object(json);
}

static void write_frames(json_writer *json, call_tree *tree)
{
    json_begin_array(json, "frames");
    write_frame(json, "all", "", 0);
    uint32_t count = 1;
    for (size_t index = 1; index < tree->listed.count; index++) {
        tree_frame *frame = &tree->frames.items[tree->nodes.items[tree->listed.items[index]].frame];
        if (frame->number == 0) {
            frame->number = count++;
            write_frame(json, frame->label->shown_name, frame->label->module, frame->label->line);
        }
    }
    json_end_array(json);
}

typedef enum {
    COLUMN_FRAME,
    COLUMN_DEPTH,
    COLUMN_VALUE,
    COLUMN_WAITING,
    COLUMN_IDLE,
    COLUMN_BASE
} tree_column;

static void write_column(json_writer *json, const char *key, const call_tree *tree,
                         tree_column column)
{
    json_begin_array(json, key);
    for (size_t index = 0; index < tree->listed.count; index++) {
        const tree_node *node = &tree->nodes.items[tree->listed.items[index]];
        const uint64_t values[] = {[COLUMN_FRAME] =
                                       index == 0 ? 0 : tree->frames.items[node->frame].number,
                                   [COLUMN_DEPTH] = node->depth,
                                   [COLUMN_VALUE] = node->values[SIDE_NEW],
                                   [COLUMN_WAITING] = node->waiting_ns,
                                   [COLUMN_IDLE] = node->idle_ns,
                                   [COLUMN_BASE] = node->values[SIDE_BASE]};
        json_put_count(json, NULL, values[column]);
    }
    json_end_array(json);
}

static void build(call_tree *tree, const profile *source, const pairing *changes, size_t most_nodes)
{
    export_labels *labels = &tree->labels[SIDE_NEW];
    export_labels_init(labels, source);
    for (size_t label = 0; label < labels->list.count; label++)
        bp_array_push(&tree->frames)->label = &labels->list.items[label];
    *bp_array_push(&tree->nodes) = (tree_node){0};
    add_stacks(tree, SIDE_NEW, NULL);
    if (changes)
        add_base(tree, changes);
    bp_map_fini(&tree->children);
    add_to_callers(tree);
    link_widest(tree, most_nodes);
    list_depth_first(tree);
}

bool flame_tree_write(json_writer *json, const char *key, const profile *source,
                      const flame_tree_options *options)
{
    const pairing *changes = options->changes;
    call_tree tree = {.inverted = options->inverted};
    build(&tree, source, changes, options->most_nodes);
    json_begin_object(json, key);
    write_frames(json, &tree);
    write_column(json, "frame", &tree, COLUMN_FRAME);
    write_column(json, "depth", &tree, COLUMN_DEPTH);
    write_column(json, "ns", &tree, COLUMN_VALUE);
    if (changes)
        write_column(json, "base_ns", &tree, COLUMN_BASE);
    else if (tree.nodes.items[ROOT].waiting_ns > 0)
        write_column(json, "waiting_ns", &tree, COLUMN_WAITING);
    if (!changes && tree.nodes.items[ROOT].idle_ns > 0)
        write_column(json, "idle_ns", &tree, COLUMN_IDLE);
    json_put_text(json, "unit", measure_unit_name(source->measure));
    json_put_count(json, "omitted_nodes", tree.nodes.count - tree.listed.count);
    json_end_object(json);

    for (int side = 0; side < SIDE_COUNT; side++)
        export_labels_fini(&tree.labels[side]);
    bp_array_fini(&tree.frames);
    bp_array_fini(&tree.nodes);
    bp_array_fini(&tree.listed);
    return !tree.overflowed;
}
