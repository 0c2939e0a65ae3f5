/* The one rule by which a user's glob chooses files and functions, in the provider and in the
 * collector. bp_glob_matches() of base/text.h says what its characters mean. */
#ifndef BASE_GLOB_H
#define BASE_GLOB_H

#include <stdbool.h>

/* Whether it matches the whole path or its file name. A relative glob with a slash may match from
 * any folder of the path, with or without ./ before it, and one that ends in a slash takes all that
 * is in that folder. */
bool bp_glob_selects_path(const char *glob, const char *path);

/* Those that are not known are NULL. */
typedef struct {
    const char *name;
    const char *short_name;
    const char *module_name;
    const char *module_path;
    const char *source_path;
} bp_glob_function;

/* Whether it matches one of the function's names, with or without a signature in parentheses; or
 * its module or source file; or both, as MODULE!FUNCTION. */
bool bp_glob_selects_function(const char *glob, const bp_glob_function *function);

#endif
