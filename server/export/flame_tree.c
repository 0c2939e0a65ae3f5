#include "server/export/flame_tree.h"

#include <math.h>
#include <stdlib.h>

#include "server/export/labels.h"

/* The tree grows from its root, the widest node first, and stops at the limit. So its cost follows
 * what is shown, and not the whole tree, which has a node for nearly every frame of a rare stack.
 */

enum { ROOT = 0 };

typedef struct {
    const export_label *label;
    uint32_t number; /* in the output; 0, which is the root's, until it is used */
    uint32_t child;  /* the latest node with this frame */
} tree_frame;

/* A stack on its way down the tree. */
typedef struct {
    const profile_stack *stack;
    pairing_side side;
    uint32_t child; /* to which it goes next; ROOT if it ends here */
} walker;

typedef struct {
    uint32_t parent;
    uint32_t frame;
    uint32_t depth;
    uint32_t first_child; /* ROOT ends these lists */
    uint32_t next_sibling;
    uint32_t first_walker; /* those of the stacks that pass through it lie together */
    uint32_t walker_count;
    uint64_t values[SIDE_COUNT];
    uint64_t waiting_ns;
    uint64_t idle_ns;
} tree_node;

typedef struct {
    double width;
    uint32_t node;
} candidate;

typedef struct {
    export_labels labels[SIDE_COUNT];
    uint32_t *base_frames;       /* by the base's label; the new side's labels are the frames */
    BP_ARRAY(tree_frame) frames; /* the new side's labels, then those that only the base has */
    BP_ARRAY(tree_node) nodes;
    BP_ARRAY(walker) walkers;
    BP_ARRAY(walker) scratch;
    BP_ARRAY(candidate) candidates; /* a heap of the nodes whose parents are kept */
    profile_indexes listed;         /* the nodes to write */
    bool inverted;
} call_tree;

static void add_walker(const call_tree *tree, tree_node *node, walker passing)
{
    const profile_stack *stack = passing.stack;
    node->walker_count++;
    node->values[passing.side] += stack->value;
    if (passing.side == SIDE_NEW && stack->waiting)
        node->waiting_ns += stack->ns;
    if (passing.side == SIDE_NEW && profile_folds(tree->labels[SIDE_NEW].source, stack))
        node->idle_ns += stack->ns;
}

static void add_stacks(call_tree *tree, pairing_side side)
{
    const profile_stacks *stacks = &tree->labels[side].source->stacks;
    for (size_t index = 0; index < stacks->count; index++)
        if (stacks->items[index].value > 0)
            add_walker(tree, &tree->nodes.items[ROOT],
                       *bp_array_push(&tree->walkers) =
                           (walker){&stacks->items[index], side, ROOT});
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
    tree->base_frames = frame_of_label;
    add_stacks(tree, SIDE_BASE);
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

/* ---- Growing ---- */

static bool comes_before(candidate left, candidate right)
{
    return left.width > right.width || (!(left.width < right.width) && left.node < right.node);
}

static void add_candidate(call_tree *tree, uint32_t node)
{
    candidate added = {width_of(tree, node), node};
    size_t place = tree->candidates.count;
    bp_array_push(&tree->candidates);
    candidate *heap = tree->candidates.items;
    for (; place > 0 && comes_before(added, heap[(place - 1) / 2]); place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = added;
}

static uint32_t take_widest(call_tree *tree)
{
    candidate *heap = tree->candidates.items;
    uint32_t widest = heap[0].node;
    size_t count = --tree->candidates.count;
    size_t place = 0;
    for (size_t child = 1; child < count; place = child, child = 2 * child + 1) {
        child += child + 1 < count && comes_before(heap[child + 1], heap[child]);
        if (!comes_before(heap[child], heap[count]))
            break;
        heap[place] = heap[child];
    }
    heap[place] = heap[count];
    return widest;
}

/* Adds the child if the walker is the first to go there. `first_child` is the first node's index.
 */
static uint32_t next_node(call_tree *tree, uint32_t parent, uint32_t first_child, walker passing)
{
    uint32_t depth = tree->nodes.items[parent].depth;
    uint32_t label =
        export_label_at(&tree->labels[passing.side], passing.stack, depth, tree->inverted);
    if (label == PROFILE_NONE)
        return ROOT;
    uint32_t frame = passing.side == SIDE_BASE ? tree->base_frames[label] : label;
    uint32_t *child = &tree->frames.items[frame].child;
    if (*child < first_child) {
        *child = (uint32_t)tree->nodes.count;
        *bp_array_push(&tree->nodes) = (tree_node){parent, frame, .depth = depth + 1};
    }
    add_walker(tree, &tree->nodes.items[*child], passing);
    return *child;
}

/* Makes the node's children, and shares its walkers out among them. */
static void open_node(call_tree *tree, uint32_t index)
{
    uint32_t first_child = (uint32_t)tree->nodes.count;
    uint32_t place = tree->nodes.items[index].first_walker;
    uint32_t count = tree->nodes.items[index].walker_count;
    if (!bp_array_reserve(&tree->scratch, count))
        return;
    for (uint32_t item = 0; item < count; item++) {
        tree->scratch.items[item] = tree->walkers.items[place + item];
        tree->scratch.items[item].child =
            next_node(tree, index, first_child, tree->scratch.items[item]);
    }
    for (uint32_t child = first_child; child < tree->nodes.count; child++) {
        place += tree->nodes.items[child].walker_count;
        tree->nodes.items[child].first_walker = place;
        add_candidate(tree, child);
    }
    for (const walker *next = tree->scratch.items; count > 0; next++, count--)
        if (next->child != ROOT)
            tree->walkers.items[--tree->nodes.items[next->child].first_walker] = *next;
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
static void keep_widest(call_tree *tree, size_t most_nodes)
{
    profile_indexes kept = {0};
    open_node(tree, ROOT);
    while (kept.count < most_nodes && tree->candidates.count > 0)
        open_node(tree, *bp_array_push(&kept) = take_widest(tree));
    if (kept.count > 0)
        qsort_r(kept.items, kept.count, sizeof *kept.items, compare_names, tree);
    for (size_t index = kept.count; index-- > 0;) {
        tree_node *node = &tree->nodes.items[kept.items[index]];
        node->next_sibling = tree->nodes.items[node->parent].first_child;
        tree->nodes.items[node->parent].first_child = kept.items[index];
    }
    bp_array_fini(&kept);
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

/* ---- Writing ---- */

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
    add_stacks(tree, SIDE_NEW);
    if (changes)
        add_base(tree, changes);
    keep_widest(tree, most_nodes);
    list_depth_first(tree);
}

void flame_tree_write(json_writer *json, const char *key, const profile *source,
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
    bp_array_fini(&tree.walkers);
    bp_array_fini(&tree.scratch);
    bp_array_fini(&tree.candidates);
    bp_free(NULL, tree.base_frames);
}
