#include "server/profile/versions.h"

#include "base/intern.h"

typedef struct {
    bool readable;
    source_hashes hashes;
    uint64_t first_hash;
    bool has_rivals;
    bool has_present;
} file_versions;

/* Reads a file once, or twice if it has rivals, however many modules name it. `paths` numbers the
 * `files`. */
static module_version examine(const source_paths *sources, const profile_module *module,
                              bp_intern *paths, file_versions *files)
{
    char *found = source_locate(sources, module->path);
    module_version version = {.path = found ? found : source_map_path(sources, module->path)};
    bool added = false;
    file_versions *file = &files[bp_intern_add(paths, version.path, strlen(version.path), &added)];
    if (added)
        file->first_hash = module->source_hash;
    bool meets_rival = !file->has_rivals && file->first_hash != module->source_hash;
    if (added || meets_rival)
        file->readable =
            found && source_hash_file(found, added ? file->first_hash : 0, &file->hashes) == 0;
    version.state = !file->readable                                          ? VERSION_MISSING
                    : source_has_changed(&file->hashes, module->source_hash) ? VERSION_CHANGED
                                                                             : VERSION_PRESENT;
    file->has_rivals |= meets_rival;
    file->has_present |= version.state == VERSION_PRESENT;
    return version;
}

module_version *versions_find(const profile *source, const source_paths *sources)
{
    size_t count = source->modules.count;
    module_version *versions = bp_allocate(NULL, (count + 1) * sizeof *versions);
    file_versions *files = bp_allocate(NULL, (count + 1) * sizeof *files);
    bp_intern paths = {0};
    for (size_t index = 0; index < count; index++)
        versions[index] = examine(sources, &source->modules.items[index], &paths, files);
    for (module_version *version = versions; version < versions + count; version++) {
        const file_versions *file =
            &files[bp_intern_find(&paths, version->path, strlen(version->path))];
        version->has_rivals = file->has_rivals;
        if (version->state == VERSION_CHANGED && file->has_present)
            version->state = VERSION_REPLACED;
    }
    bp_intern_fini(&paths);
    bp_free(NULL, files);
    return versions;
}

void versions_free(module_version *versions, const profile *source)
{
    for (size_t index = 0; index < source->modules.count; index++)
        bp_free(NULL, versions[index].path);
    bp_free(NULL, versions);
}

version_place versions_place(const module_version *versions, const profile_function *function)
{
    if (versions[function->module].state != VERSION_REPLACED)
        return (version_place){function->module, 0};
    for (size_t index = 0; index < function->aliases.count; index++) {
        profile_alias alias = function->aliases.items[index];
        if (versions[alias.module].state == VERSION_PRESENT)
            return (version_place){alias.module, (int64_t)alias.line - function->line};
    }
    return (version_place){PROFILE_NONE, 0};
}

uint32_t versions_line(version_place place, uint32_t line)
{
    int64_t shifted = line + place.line_shift;
    return line == 0 || shifted < 0 || shifted > UINT32_MAX ? 0 : (uint32_t)shifted;
}
