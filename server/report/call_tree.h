/* Who calls whom, in the terminal: `report --tree` and `report --callers`. */
#ifndef SERVER_REPORT_CALL_TREE_H
#define SERVER_REPORT_CALL_TREE_H

#include <stdio.h>

#include "base/error.h"
#include "server/profile/profile.h"
#include "server/support/json.h"

/* A node comes after its parent. Node 0 is the root, and stands for no function. */
typedef struct {
    uint32_t function; /* PROFILE_NONE for samples without a stack */
    uint32_t parent;
    uint32_t first_child; /* the largest; 0 ends these lists */
    uint32_t next_sibling;
    uint64_t self; /* of the stacks that end here */
    uint64_t total;
} call_node;

typedef BP_ARRAY(call_node) call_tree;

typedef struct {
    const profile *source;
    call_tree callees; /* from the outermost frames, or from the named functions, inwards */
    call_tree callers; /* from the named functions outwards; empty if there are none */
} call_trees;

/* `name` may be NULL; otherwise it is as profile_function_is_named() takes it, and must match.
 * Finish the trees even after a failure. */
int call_trees_init(call_trees *trees, const profile *source, const char *name, bp_error *error);
void call_trees_fini(call_trees *trees);

/* Each tree shows its `top` largest nodes. */
void call_trees_print(FILE *stream, const call_trees *trees, size_t top);

/* Writes "tree", or "callers" and "callees": every node, depth first. */
void call_trees_put_json(json_writer *json, const call_trees *trees);

#endif
