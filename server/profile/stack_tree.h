/* The widest nodes of the tree that stacks make, as a flame graph shows them.
 *
 * The whole tree has a node for nearly every frame of a rare stack. So a node is made only once it
 * comes near to being shown, and a stack waits at the last node that it has. Adding costs a stack's
 * depth, and asking costs what is shown, however many stacks there are. */
#ifndef SERVER_PROFILE_STACK_TREE_H
#define SERVER_PROFILE_STACK_TREE_H

#include "server/profile/profile.h"

#define STACK_TREE_ROOT 0

typedef struct {
    uint64_t value;
    uint64_t waiting_ns; /* these two are parts of the value */
    uint64_t idle_ns;
    uint64_t base; /* the value in the profile that it is compared with */
} stack_weight;

static inline void stack_weight_add(stack_weight *sum, stack_weight more)
{
    sum->value += more.value;
    sum->waiting_ns += more.waiting_ns;
    sum->idle_ns += more.idle_ns;
    sum->base += more.base;
}

typedef struct {
    uint32_t frame; /* PROFILE_NONE past the last */
    uint32_t is_last;
} stack_step;

/* Stacks and frames are small numbers. */
typedef struct {
    /* Level 0 is next to the root, and every stack has it. */
    stack_step (*step)(const void *user, uint32_t stack, uint32_t level);
    /* Adds all that was added for the stack. */
    void (*weigh)(const void *user, uint32_t stack, stack_weight *sum);
    const void *user;
} stack_source;

typedef struct {
    stack_weight weight;
    uint32_t parent;
    uint32_t frame;
    uint32_t depth;       /* 0 for the root */
    uint32_t first_child; /* the rest is the tree's own */
    uint32_t next_sibling;
    uint32_t first_waiter; /* of the stacks that go on to a child which is not made yet */
    double hidden_width;   /* no such child is wider */
} stack_node;

typedef struct stack_tree stack_tree;

stack_tree *stack_tree_create(stack_source source);
void stack_tree_destroy(stack_tree *tree); /* accepts NULL */

void stack_tree_add(stack_tree *tree, uint32_t stack, stack_weight more);

/* Appends at most `most` nodes, each after its parent, without the root. A node is as wide as its
 * largest share: of the value, of that without waiting or without idling, or of the base. None is
 * narrower than `least_width`. If `most` was too few, gives how many of their children were left
 * out, at the least. */
size_t stack_tree_find_widest(stack_tree *tree, size_t most, double least_width,
                              profile_indexes *widest);

/* They hold until the tree is next asked. */
const stack_node *stack_tree_nodes(const stack_tree *tree, size_t *count);

#endif
