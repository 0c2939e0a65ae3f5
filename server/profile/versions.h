/* A merged trace, or a program that reloaded a file, can hold several versions of a source file.
 * This finds the one that is there now. */
#ifndef SERVER_PROFILE_VERSIONS_H
#define SERVER_PROFILE_VERSIONS_H

#include "server/profile/profile.h"
#include "server/support/source.h"

typedef enum {
    VERSION_PRESENT,
    VERSION_REPLACED, /* another module of the profile is the present version of its file */
    VERSION_CHANGED,  /* no module matches its file */
    VERSION_MISSING   /* its file cannot be read */
} version_state;

typedef struct {
    char *path; /* where the file was found, or else the recorded path after the maps */
    version_state state;
    bool has_rivals; /* the profile has other versions of that file */
} module_version;

/* Gives one for each of the profile's modules. */
module_version *versions_find(const profile *source, const source_paths *sources);
void versions_free(module_version *versions, const profile *source);

typedef struct {
    uint32_t module;    /* PROFILE_NONE if the present code no longer has the function */
    int64_t line_shift; /* from the function's lines to those of that module */
} version_place;

version_place versions_place(const module_version *versions, const profile_function *function);

/* A line after the shift; 0 stays 0. */
uint32_t versions_line(version_place place, uint32_t line);

#endif
