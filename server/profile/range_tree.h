/* An ordered set of ranges that do not overlap, each with a value. A zeroed tree is empty. */
#ifndef SERVER_PROFILE_RANGE_TREE_H
#define SERVER_PROFILE_RANGE_TREE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t first;
    uint64_t last;
    uint32_t value;
} range_entry;

typedef struct range_node range_node;

typedef struct {
    range_node *root;
} range_tree;

void range_tree_fini(range_tree *tree);

/* The lowest range that overlaps the given one, or NULL. It holds until it is removed. */
const range_entry *range_tree_find(const range_tree *tree, uint64_t first, uint64_t last);

/* False, and does nothing, if the range overlaps another. */
bool range_tree_add(range_tree *tree, range_entry range);

/* Takes what range_tree_find() gave. */
void range_tree_remove(range_tree *tree, const range_entry *range);

#endif
