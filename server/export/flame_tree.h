/* The call tree as the JSON that flamegraph.js draws, which describes it as `FlameTree`. */
#ifndef SERVER_EXPORT_FLAME_TREE_H
#define SERVER_EXPORT_FLAME_TREE_H

#include "server/profile/pairing.h"
#include "server/support/json.h"

/* What a browser loads and draws without a noticeable pause. */
#define FLAME_TREE_MOST_NODES 200000

/* A tree may have so many nodes however small its trace is. */
#define FLAME_TREE_FREE_NODES 500000

/* Writes one object. `changes` is NULL, or pairs a base profile with `source` to show what
 * differs. Beyond `most_nodes` the narrowest nodes are left out, and their time stays in their
 * callers. False if the tree outgrew its input, so that wide nodes may be missing too. */
bool flame_tree_write(json_writer *json, const char *key, const profile *source,
                      const pairing *changes, size_t most_nodes);

/* An ES module and its style sheet. */
extern const char flamegraph_js[], flamegraph_css[];
extern const size_t flamegraph_js_size, flamegraph_css_size;

#endif
