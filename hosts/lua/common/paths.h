/* One pass over a function's code that tracks, for every register, the expression its value came
 * from or went to, such as `M.handlers[1]`. Branches are ignored: a closure is stored right after
 * it is made, so the straight reading is right wherever it matters. */
#ifndef HOSTS_LUA_COMMON_PATHS_H
#define HOSTS_LUA_COMMON_PATHS_H

#include <stdbool.h>

#include "common/layout.h"

typedef enum {
    BPLUA_PATH_UNSTORED, /* a new table or closure that has no place yet */
    BPLUA_PATH_VARIABLE, /* text */
    BPLUA_PATH_FIELD,    /* parent.text */
    BPLUA_PATH_METHOD,   /* parent:text */
    BPLUA_PATH_INDEX,    /* parent[index] */
    BPLUA_PATH_LOOKUP,   /* parent[text], where text is a variable or NULL */
    BPLUA_PATH_ARGUMENT, /* passed to parent */
    BPLUA_PATH_STRING    /* the constant text */
} bplua_path_kind;

/* Hostile code can make parents form a cycle. */
typedef struct bplua_path {
    bplua_path_kind kind;
    int index;
    const char *text;
    const struct bplua_path *parent; /* NULL if unknown */
} bplua_path;

typedef struct {
    bplua_path *storage;
    const bplua_path **children; /* for each nested function; NULL if no closure of it is made */
} bplua_paths;

/* False if memory ran out. Call bplua_paths_fini() either way. */
bool bplua_paths_init(bplua_paths *paths, const bplua_prototype *prototype);
void bplua_paths_fini(bplua_paths *paths);

#endif
