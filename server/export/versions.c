#include "server/export/versions.h"

#include "base/intern.h"

typedef struct {
    uint64_t first_hash;
    bool has_rivals;
    bool has_present;
} file_versions;

static module_version examine(const source_paths *paths, const profile_module *module)
{
    source_file file;
    if (source_load(paths, module->path, module->source_hash, &file, NULL) < 0)
        return (module_version){.path = source_map_path(paths, module->path),
                                .state = VERSION_MISSING};
    module_version version = {.path = bp_copy_string(NULL, file.path),
                              .state = file.changed ? VERSION_CHANGED : VERSION_PRESENT};
    source_file_fini(&file);
    return version;
}

module_version *versions_find(const export_request *request)
{
    size_t count = request->profile->modules.count;
    module_version *versions = bp_allocate(NULL, (count + 1) * sizeof *versions);
    file_versions *files = bp_allocate(NULL, (count + 1) * sizeof *files);
    bp_intern paths = {0};
    for (size_t index = 0; index < count; index++) {
        const profile_module *module = &request->profile->modules.items[index];
        module_version version = versions[index] = examine(&request->sources, module);
        bool added = false;
        file_versions *file =
            &files[bp_intern_add(&paths, version.path, strlen(version.path), &added)];
        if (added)
            file->first_hash = module->source_hash;
        file->has_rivals |= file->first_hash != module->source_hash;
        file->has_present |= version.state == VERSION_PRESENT;
    }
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
