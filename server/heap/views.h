/* A heap's census and paths, as text and as JSON. */
#ifndef SERVER_HEAP_VIEWS_H
#define SERVER_HEAP_VIEWS_H

#include "server/heap/census.h"
#include "server/heap/paths.h"
#include "server/support/json.h"

/* These put members into an open object: "bytes", "objects", "complete", "incomplete_reason" and
 * "types"; and "why". docs/memory.md describes them. */
void heap_census_put_json(json_writer *json, const heap_census *census);
void heap_paths_put_json(json_writer *json, const heap_paths *found);

void heap_print_totals(FILE *stream, const heap_census *census);
void heap_print_types(FILE *stream, const heap_census *census, size_t most_rows);
void heap_print_paths(FILE *stream, const heap_paths *found);

#endif
