#include "server/profile/range_tree.h"

#include <search.h>

#include "base/memory.h"

static int compare_ranges(const void *left, const void *right)
{
    const range_entry *first = left;
    const range_entry *second = right;
    return (first->first > second->last) - (first->last < second->first);
}

static void free_range(void *range)
{
    bp_free(NULL, range);
}

void range_tree_fini(range_tree *tree)
{
    tdestroy(tree->root, free_range);
    tree->root = NULL;
}

const range_entry *range_tree_find(const range_tree *tree, uint64_t first, uint64_t last)
{
    range_entry **node = tfind(&(range_entry){first, last, 0}, &tree->root, compare_ranges);
    return node ? *node : NULL;
}

void range_tree_add(range_tree *tree, range_entry range)
{
    range_entry *copy = bp_copy(NULL, &range, sizeof range);
    range_entry **node = tsearch(copy, &tree->root, compare_ranges);
    if (!node)
        bp_allocate(NULL, SIZE_MAX); /* reports the exhaustion as every other container does */
    if (!node || *node != copy)
        free_range(copy);
}

void range_tree_remove(range_tree *tree, const range_entry *range)
{
    tdelete(range, &tree->root, compare_ranges);
    free_range((void *)range);
}
