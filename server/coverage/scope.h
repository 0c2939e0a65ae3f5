/* Which source files coverage is about. */
#ifndef SERVER_COVERAGE_SCOPE_H
#define SERVER_COVERAGE_SCOPE_H

#include <stdbool.h>

#include "base/array.h"
#include "base/error.h"
#include "server/support/source.h"

typedef BP_ARRAY(char *) owned_texts;

void owned_texts_fini(owned_texts *texts);

/* The files under some roots, less the packages that are installed below them. Start from zero. */
typedef struct {
    owned_texts roots;          /* resolved, and without a final slash; a root may be one file */
    const char *const *omitted; /* globs; borrowed */
    size_t omitted_count;
    char *working_folder; /* like a root */
} coverage_scope;

/* With no folders, it takes the working directory. End it whatever the result. */
int coverage_scope_init(coverage_scope *scope, const char *const *folders, size_t count,
                        bp_error *error);
void coverage_scope_fini(coverage_scope *scope);

/* `path` is absolute and resolved. */
bool coverage_scope_holds(const coverage_scope *scope, const char *path);

/* Whether a folder of this name holds installed packages. */
bool coverage_is_installation(const char *name, size_t size);

/* Whether the first `size` bytes name a virtual environment or one of conda's. */
bool coverage_is_environment(const char *folder, size_t size);

/* Appends filters that keep a session to the scope's code, and to what the maps may move there. */
void coverage_scope_list_filters(const coverage_scope *scope, const source_paths *paths,
                                 owned_texts *filters);

/* The path as from the working directory if it lies below that; otherwise as it is. */
const char *coverage_scope_shorten(const coverage_scope *scope, const char *path);

#endif
