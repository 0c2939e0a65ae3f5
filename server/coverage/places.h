/* Sorts a profile's counted functions into the source files that are there now. */
#ifndef SERVER_COVERAGE_PLACES_H
#define SERVER_COVERAGE_PLACES_H

#include "server/coverage/coverage.h"

typedef struct {
    char *path;
    bool changed; /* since the recording */
    BP_ARRAY(placed_function) functions;
} placed_file;

typedef BP_ARRAY(placed_file) placed_files;

/* Takes the options' scope and sources, and warns of the files that have changed or are missing. */
void places_find(placed_files *files, const coverage *options, const profile *source);
void places_fini(placed_files *files);

#endif
