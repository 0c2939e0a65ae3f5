#include "server/coverage/places.h"

#include "server/profile/versions.h"

#define LEFT_OUT (PROFILE_NONE - 1)

typedef struct {
    const coverage *options;
    const profile *source;
    module_version *versions;
    placed_files *files;
    bp_intern paths;           /* numbered as the files */
    bp_intern origins;         /* each a module's index and a function's own source path */
    profile_indexes of_origin; /* its file, or LEFT_OUT */
} placing;

/* The source of a compiled module has no hash, so all that is known is whether it is there. */
static module_version find_source(const placing *work, const char *recorded,
                                  module_version compiled)
{
    char *path = source_locate(&work->options->sources, recorded);
    bool ambiguous = compiled.has_rivals && compiled.state != VERSION_PRESENT;
    return (module_version){.path =
                                path ? path : source_map_path(&work->options->sources, recorded),
                            .state = path && !ambiguous ? VERSION_PRESENT : VERSION_MISSING,
                            .has_rivals = ambiguous};
}

/* Warns of what is wrong with a file, and tells whether to take it all the same. */
static bool accept_file(const coverage *options, const module_version *version)
{
    const char *path = version->path;
    if (options->scope && !coverage_scope_holds(options->scope, path))
        return false;
    bool ambiguous = version->has_rivals && version->state != VERSION_PRESENT;
    bool is_gone = options->scope && version->state == VERSION_MISSING;
    if (ambiguous)
        message_send(options->on_warning,
                     "left out a version of %s, since the present file matches none", path);
    else if (version->state == VERSION_CHANGED && !options->expects_changes)
        message_send(options->on_warning,
                     "%s has changed since the recording, so its lines may be off", path);
    else if (version->state == VERSION_MISSING)
        message_send(options->on_warning, "%s %s; find it with --source-root or --path-map",
                     is_gone ? "left out the missing file" : "cannot read", path);
    return !ambiguous && !is_gone;
}

/* Code that was loaded from a string has a label in place of an absolute path. */
static bool names_a_file(const char *path)
{
    return path[0] == '/' || (path[0] && path[1] == ':');
}

static uint32_t enter_file(placing *work, uint32_t module, const char *own_source)
{
    module_version version = work->versions[module];
    if (!own_source && version.state == VERSION_MISSING &&
        !names_a_file(work->source->modules.items[module].path))
        return LEFT_OUT;
    if (own_source)
        version = find_source(work, own_source, version);
    uint32_t file = LEFT_OUT;
    if (accept_file(work->options, &version))
        file = bp_intern_add(&work->paths, version.path, strlen(version.path), NULL);
    if (file == work->files->count)
        *bp_array_push(work->files) = (placed_file){bp_copy_string(NULL, version.path),
                                                    .changed = version.state == VERSION_CHANGED};
    if (own_source)
        bp_free(NULL, version.path);
    return file;
}

static void place_function(placing *work, const profile_function *function, bp_buffer *key)
{
    version_place place = versions_place(work->versions, function);
    if (place.module == PROFILE_NONE)
        return;
    bp_buffer_clear(key);
    bp_buffer_put_u32(key, place.module);
    bp_buffer_put_text(key, function->source_path ? function->source_path : "");
    uint32_t origin = bp_intern_add(&work->origins, key->bytes, key->size, NULL);
    if (origin == work->of_origin.count) {
        uint32_t entered = enter_file(work, place.module, function->source_path);
        *bp_array_push(&work->of_origin) = entered;
    }
    uint32_t file = work->of_origin.items[origin];
    if (file != LEFT_OUT)
        *bp_array_push(&work->files->items[file].functions) =
            (placed_function){function, place.line_shift};
}

void places_find(placed_files *files, const coverage *options, const profile *source)
{
    placing work = {options, source, versions_find(source, &options->sources), .files = files};
    bp_buffer key = {0};
    for (size_t index = 0; index < source->functions.count; index++)
        if (profile_function_has_line_counts(&source->functions.items[index]))
            place_function(&work, &source->functions.items[index], &key);
    bp_buffer_fini(&key);
    bp_intern_fini(&work.paths);
    bp_intern_fini(&work.origins);
    bp_array_fini(&work.of_origin);
    versions_free(work.versions, source);
}

void places_fini(placed_files *files)
{
    for (size_t index = 0; index < files->count; index++) {
        bp_free(NULL, files->items[index].path);
        bp_array_fini(&files->items[index].functions);
    }
    bp_array_fini(files);
}
