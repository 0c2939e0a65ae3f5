/* Finds and loads the source files that a trace names. */
#ifndef SERVER_SUPPORT_SOURCE_H
#define SERVER_SUPPORT_SOURCE_H

#include <stdint.h>

#include "base/array.h"
#include "base/cursor.h"
#include "base/error.h"

#define SOURCE_MAX_BYTES (64U << 20)

/* All zero takes paths as they are. The strings are borrowed. */
typedef struct {
    const char *root;        /* NULL is the working directory */
    const char *const *maps; /* each "OLD=NEW"; the longest OLD that fits whole folders wins */
    size_t map_count;
    bool confined; /* read nothing outside the root, wherever links and ".." lead */
} source_paths;

/* The path after the maps, without looking at any file. The caller frees it. */
char *source_map_path(const source_paths *paths, const char *recorded);

/* The absolute path of the regular file that a recorded path stands for, or NULL; the caller frees
 * it. It tries the mapped path and, under the root, ever shorter tails of it; the tails come first
 * if a root was named. */
char *source_locate(const source_paths *paths, const char *recorded);

/* The bytes of the file that source_locate() finds, of any size, or none. For reading at once: a
 * file that shrinks meanwhile ends the program. */
bp_cursor source_view_file(const source_paths *paths, const char *recorded);
void source_release_view(bp_cursor file);

/* The hashes that a file may have been recorded with: as it is, and with other line ends or BOM. */
typedef struct {
    uint64_t forms[5];
} source_hashes;

/* `path` is from source_locate(). If the file as it is has the `expected` hash, which may be 0 for
 * none, the other forms are left out. */
int source_hash_file(const char *path, uint64_t expected, source_hashes *hashes);

/* `recorded_hash` is a module's source_hash, or 0 if that is unknown. */
bool source_has_changed(const source_hashes *hashes, uint64_t recorded_hash);

typedef struct {
    char *path;   /* where it was found */
    bool changed; /* it is not the file that was recorded */
    /* Line 1 first: valid UTF-8, whatever the file's encoding, with no BOM or line ends. */
    BP_ARRAY(const char *) lines;
    char *text; /* what the lines point into */
} source_file;

/* `recorded_hash` is the module's source_hash, or 0. A file that differs only in its line ends or
 * BOM has not changed. On failure there is nothing to finish. */
int source_load(const source_paths *paths, const char *recorded, uint64_t recorded_hash,
                source_file *file, bp_error *error);
void source_file_fini(source_file *file);

#endif
