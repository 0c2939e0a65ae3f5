/* The call tree as the JSON that flamegraph.js draws, which describes it as `FlameTree`. */
#ifndef SERVER_EXPORT_FLAME_TREE_H
#define SERVER_EXPORT_FLAME_TREE_H

#include "server/profile/pairing.h"
#include "server/profile/watch.h"
#include "server/support/json.h"

/* What a browser loads and draws without a noticeable pause. */
#define FLAME_TREE_MOST_NODES 200000

typedef struct {
    const pairing *changes; /* NULL, or pairs a base profile with the source to show what differs */
    size_t most_nodes;      /* beyond it the narrowest are left out, and their time stays in their
                               parents */
    bool inverted;          /* the root's children are the innermost functions */
    profile_watch *watch;   /* NULL, or has the stacks of the source, which is its profile */
    double least_width; /* as a share of the whole; narrower nodes are left out in the same way */
} flame_tree_options;

/* Writes one object. */
void flame_tree_write(json_writer *json, const char *key, const profile *source,
                      const flame_tree_options *options);

/* An ES module and its style sheet. */
extern const char flamegraph_js[], flamegraph_css[];

#endif
