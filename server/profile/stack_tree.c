#include "server/profile/stack_tree.h"

#include "base/hash.h"

/* The root is nobody's child, so its index ends lists of nodes and marks free slots. */
#define NO_NODE STACK_TREE_ROOT

typedef struct {
    uint32_t next; /* at the same node, or PROFILE_NONE */
    bool is_added;
} waiter;

/* The waiters of one node that go on to one frame. */
typedef struct {
    stack_weight weight;
    uint32_t frame;
    uint32_t first_waiter;
    uint32_t last_waiter;
    bool goes_further; /* some of them do */
} waiter_group;

typedef struct {
    double width;
    uint32_t node;
    bool is_hidden; /* it stands for the node's children that are not made yet */
} candidate;

struct stack_tree {
    stack_source source;
    BP_ARRAY(stack_node) nodes;
    BP_ARRAY(waiter) waiters; /* by stack */
    profile_indexes slots;    /* a hash table of the first nodes, by parent and frame */
    uint32_t slotted_count;
    BP_ARRAY(candidate) candidates; /* a heap */
    BP_ARRAY(waiter_group) groups;
    profile_indexes frame_groups; /* guesses, by frame */
};

stack_tree *stack_tree_create(stack_source source)
{
    stack_tree *tree = bp_allocate(NULL, sizeof *tree);
    tree->source = source;
    tree->slotted_count = 1;
    bp_array_push(&tree->nodes)->first_waiter = PROFILE_NONE;
    return tree;
}

void stack_tree_destroy(stack_tree *tree)
{
    if (!tree)
        return;
    bp_array_fini(&tree->nodes);
    bp_array_fini(&tree->waiters);
    bp_array_fini(&tree->slots);
    bp_array_fini(&tree->groups);
    bp_array_fini(&tree->frame_groups);
    bp_free(NULL, tree);
}

const stack_node *stack_tree_nodes(const stack_tree *tree, size_t *count)
{
    *count = tree->nodes.count;
    return tree->nodes.items;
}

static double wider(double width, uint64_t part, uint64_t whole)
{
    double share = part > 0 && whole > 0 ? (double)part / (double)whole : 0;
    return share > width ? share : width;
}

/* The wholes only grow, so a width that was worked out earlier is never too small. */
static double width_of(const stack_tree *tree, stack_weight part)
{
    const stack_weight *whole = &tree->nodes.items[STACK_TREE_ROOT].weight;
    double width = wider(wider(0, part.value, whole->value), part.base, whole->base);
    if (whole->waiting_ns > 0)
        width = wider(width, part.value - part.waiting_ns, whole->value - whole->waiting_ns);
    if (whole->idle_ns > 0)
        width = wider(width, part.value - part.idle_ns, whole->value - whole->idle_ns);
    return width;
}

/* Takes a list of waiters. */
static void wait_at(stack_tree *tree, uint32_t node, uint32_t first, uint32_t last)
{
    tree->waiters.items[last].next = tree->nodes.items[node].first_waiter;
    tree->nodes.items[node].first_waiter = first;
}

/* ---- Adding ---- */

/* The slot that holds the child, or the free one where it would go. */
static uint32_t *slot_of(const stack_tree *tree, uint32_t parent, uint32_t frame)
{
    for (size_t place = bp_hash_number(bp_hash_number((uint64_t)parent << 32 | frame));; place++) {
        uint32_t *slot = &tree->slots.items[place & (tree->slots.count - 1)];
        const stack_node *node = &tree->nodes.items[*slot];
        if (*slot == NO_NODE || (node->parent == parent && node->frame == frame))
            return slot;
    }
}

/* A tree that is asked only once never needs the table. */
static uint32_t find_child(stack_tree *tree, uint32_t parent, uint32_t frame)
{
    if (tree->nodes.items[parent].first_child == NO_NODE)
        return NO_NODE;
    if (2 * tree->nodes.count > tree->slots.count) {
        size_t count = 2;
        while (count < 3 * tree->nodes.count)
            count *= 2;
        profile_indexes_reset(&tree->slots, count);
        memset(tree->slots.items, NO_NODE, count * sizeof *tree->slots.items);
        tree->slotted_count = 1;
    }
    for (; tree->slotted_count < tree->nodes.count; tree->slotted_count++) {
        const stack_node *node = &tree->nodes.items[tree->slotted_count];
        *slot_of(tree, node->parent, node->frame) = tree->slotted_count;
    }
    return *slot_of(tree, parent, frame);
}

void stack_tree_add(stack_tree *tree, uint32_t stack, stack_weight more)
{
    uint32_t node = STACK_TREE_ROOT;
    for (uint32_t level = 0;; level++) {
        stack_weight_add(&tree->nodes.items[node].weight, more);
        if (tree->nodes.count == 1)
            break;
        uint32_t frame = tree->source.step(tree->source.user, stack, level).frame;
        if (frame == PROFILE_NONE)
            return;
        uint32_t child = find_child(tree, node, frame);
        if (child == NO_NODE)
            break;
        node = child;
    }
    tree->nodes.items[node].hidden_width += tree->nodes.count == 1 ? 1 : width_of(tree, more);
    bp_array_fill_to(&tree->waiters, (size_t)stack + 1);
    if (!tree->waiters.items[stack].is_added)
        wait_at(tree, node, stack, stack);
    tree->waiters.items[stack].is_added = true;
}

/* ---- The heap of candidates ---- */

static bool comes_before(candidate left, candidate right)
{
    if (left.width > right.width || left.width < right.width)
        return left.width > right.width;
    return left.is_hidden != right.is_hidden ? right.is_hidden : left.node < right.node;
}

static void offer(stack_tree *tree, candidate added)
{
    size_t place = tree->candidates.count;
    bp_array_push(&tree->candidates);
    candidate *heap = tree->candidates.items;
    for (; place > 0 && comes_before(added, heap[(place - 1) / 2]); place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = added;
}

static candidate take_widest(stack_tree *tree)
{
    candidate *heap = tree->candidates.items;
    candidate widest = heap[0];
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

/* Offers those that were made after `latest`, and the hidden ones. */
static void offer_children(stack_tree *tree, uint32_t parent, uint32_t latest)
{
    const stack_node *nodes = tree->nodes.items;
    for (uint32_t child = nodes[parent].first_child; child != latest;
         child = nodes[child].next_sibling)
        offer(tree, (candidate){width_of(tree, nodes[child].weight), child, false});
    if (nodes[parent].first_waiter != PROFILE_NONE)
        offer(tree, (candidate){nodes[parent].hidden_width, parent, true});
}

/* ---- Making nodes ---- */

static void join_group(stack_tree *tree, uint32_t stack, stack_step step)
{
    bp_array_fill_to(&tree->frame_groups, (size_t)step.frame + 1);
    uint32_t *index = &tree->frame_groups.items[step.frame];
    if (*index >= tree->groups.count || tree->groups.items[*index].frame != step.frame) {
        *index = (uint32_t)tree->groups.count;
        *bp_array_push(&tree->groups) =
            (waiter_group){.frame = step.frame, .first_waiter = PROFILE_NONE, .last_waiter = stack};
    }
    waiter_group *group = &tree->groups.items[*index];
    tree->source.weigh(tree->source.user, stack, &group->weight);
    group->goes_further |= !step.is_last;
    tree->waiters.items[stack].next = group->first_waiter;
    group->first_waiter = stack;
}

static void make_child(stack_tree *tree, uint32_t parent, const waiter_group *group, double width)
{
    stack_node *above = &tree->nodes.items[parent];
    stack_node child = {group->weight,
                        parent,
                        group->frame,
                        above->depth + 1,
                        .next_sibling = above->first_child,
                        .first_waiter = group->goes_further ? group->first_waiter : PROFILE_NONE,
                        .hidden_width = width};
    above->first_child = (uint32_t)tree->nodes.count;
    *bp_array_push(&tree->nodes) = child;
}

/* Makes the hidden children that are wide enough, and sends their stacks on. */
static void open_node(stack_tree *tree, uint32_t node, double least_width)
{
    stack_node opened = tree->nodes.items[node];
    tree->groups.count = 0;
    for (uint32_t stack = opened.first_waiter, next = 0; stack != PROFILE_NONE; stack = next) {
        next = tree->waiters.items[stack].next;
        stack_step step = tree->source.step(tree->source.user, stack, opened.depth);
        if (step.frame != PROFILE_NONE)
            join_group(tree, stack, step);
    }
    tree->nodes.items[node].first_waiter = PROFILE_NONE;
    double hidden_width = 0;
    for (size_t index = 0; index < tree->groups.count; index++) {
        const waiter_group *group = &tree->groups.items[index];
        double width = width_of(tree, group->weight);
        if (width >= least_width) {
            make_child(tree, node, group, width);
        } else {
            hidden_width = width > hidden_width ? width : hidden_width;
            wait_at(tree, node, group->first_waiter, group->last_waiter);
        }
    }
    tree->nodes.items[node].hidden_width = hidden_width;
}

/* Children that fall a little short are made too, or their parent would soon be opened again. */
size_t stack_tree_find_widest(stack_tree *tree, size_t most, double least_width,
                              profile_indexes *widest)
{
    double even_width = wider(least_width, 1, (uint64_t)most + 1);
    size_t omitted = 0;
    offer_children(tree, STACK_TREE_ROOT, NO_NODE);
    while (tree->candidates.count > 0 && tree->candidates.items[0].width >= least_width) {
        if (widest->count == most) {
            omitted = tree->candidates.count;
            break;
        }
        candidate next = take_widest(tree);
        uint32_t latest = next.is_hidden ? tree->nodes.items[next.node].first_child : NO_NODE;
        if (next.is_hidden)
            open_node(tree, next.node, (next.width < even_width ? next.width : even_width) / 2);
        else
            *bp_array_push(widest) = next.node;
        offer_children(tree, next.node, latest);
    }
    bp_array_fini(&tree->candidates);
    return omitted;
}
