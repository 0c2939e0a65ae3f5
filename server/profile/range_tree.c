/* A treap: in order by range, and a heap by priorities that no input can foresee. */
#include "server/profile/range_tree.h"

#include "base/hash.h"
#include "base/memory.h"

struct range_node {
    range_entry range;
    uint64_t priority;
    range_node *lower, *higher;
};

static void free_nodes(range_node *node)
{
    for (range_node *higher = NULL; node; node = higher) {
        free_nodes(node->lower);
        higher = node->higher;
        bp_free(NULL, node);
    }
}

void range_tree_fini(range_tree *tree)
{
    free_nodes(tree->root);
    tree->root = NULL;
}

const range_entry *range_tree_find(const range_tree *tree, uint64_t first, uint64_t last)
{
    const range_entry *lowest = NULL;
    for (const range_node *node = tree->root; node;) {
        if (node->range.last < first) {
            node = node->higher;
            continue;
        }
        lowest = &node->range;
        node = lowest->first > first ? node->lower : NULL;
    }
    return lowest && lowest->first <= last ? lowest : NULL;
}

static range_node **towards(range_node *node, uint64_t first)
{
    return first < node->range.first ? &node->lower : &node->higher;
}

/* Shares the nodes of `rest` out between the two sides of `top`. */
static void split_below(range_node *top, range_node *rest)
{
    range_node **lower = &top->lower, **higher = &top->higher;
    while (rest) {
        range_node ***side = rest->range.first < top->range.first ? &lower : &higher;
        **side = rest;
        *side = towards(rest, top->range.first);
        rest = **side;
    }
    *lower = *higher = NULL;
}

bool range_tree_add(range_tree *tree, range_entry range)
{
    if (range_tree_find(tree, range.first, range.last))
        return false;
    range_node *added = bp_reallocate(NULL, NULL, 1, sizeof *added), **link = &tree->root;
    added->range = range;
    added->priority = bp_hash_number(bp_hash_number(range.first ^ bp_hash_secret()));
    while (*link && (*link)->priority >= added->priority)
        link = towards(*link, range.first);
    split_below(added, *link);
    *link = added;
    return true;
}

void range_tree_remove(range_tree *tree, const range_entry *range)
{
    range_node **link = &tree->root;
    while (&(*link)->range != range)
        link = towards(*link, range->first);
    range_node *removed = *link, *lower = removed->lower, *higher = removed->higher;
    while (lower && higher) {
        range_node **side = lower->priority > higher->priority ? &lower : &higher;
        *link = *side;
        link = side == &lower ? &lower->higher : &higher->lower;
        *side = *link;
    }
    *link = lower ? lower : higher;
    bp_free(NULL, removed);
}
