#include "server/pgo/modules.h"

#include <errno.h>
#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "server/profile/wording.h"
#include "server/support/format.h"
#include "server/support/path.h"

#define SHORTENED_NAME_BYTES 1000

bool pgo_function_ran(const profile_function *function)
{
    if (CLR_TOKEN_TABLE(function->token) != CLR_TABLE_METHOD_DEF)
        return false;
    return function->edges.count > 0 ||
           (function->counts != PROFILE_COUNTS_NONE && profile_function_executions(function) > 0);
}

bool pgo_file_has_method(const pgo_file *file, const profile_function *function)
{
    const char *name = clr_assembly_string(&file->assembly, function->token, CLR_METHOD_NAME);
    /* A trace holds only valid UTF-8 of a limited length, which an obfuscated name need not be. */
    return name && (strstr(function->name, name) || !bp_utf8_is_valid(name, strlen(name)) ||
                    strlen(function->name) >= SHORTENED_NAME_BYTES);
}

int pgo_fail_differs(bp_error *error, const pgo_file *file, const char *evidence)
{
    return bp_fail(error, -ESTALE,
                   "%s differs from the assembly that was profiled (%s); profile this build, or "
                   "name the profiled one with --assembly",
                   file->path, evidence);
}

char *pgo_module_assembly_name(const profile_module *module)
{
    char *name = bp_copy_string(NULL, profile_file_name(module->path));
    if (path_has_suffix(name, ".dll") || path_has_suffix(name, ".exe"))
        *strrchr(name, '.') = '\0';
    return name;
}

static int read_bytes(pgo_file *file, bp_error *error)
{
    int descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return bp_fail(error, -errno, "cannot read the assembly %s: %s", file->path,
                       strerror(errno));
    struct stat status;
    bool whole = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
                 status.st_size <= PGO_MAX_ASSEMBLY_BYTES;
    if (whole && status.st_size > 0) {
        size_t size = (size_t)status.st_size;
        whole = read(descriptor, bp_buffer_extend(&file->bytes, size), size) == status.st_size;
    }
    close(descriptor);
    if (!whole)
        return bp_fail(error, -EINVAL, "cannot read the assembly %s: not a plain file under 1 GiB",
                       file->path);
    return 0;
}

static void destroy_file(pgo_file *file)
{
    bp_buffer_fini(&file->bytes);
    bp_free(NULL, file->path);
    bp_free(NULL, file);
}

static int open_file(pgo_modules *modules, const char *path, const pgo_file **opened,
                     bp_error *error)
{
    for (size_t i = 0; i < modules->files.count; i++) {
        *opened = modules->files.items[i];
        if (strcmp((*opened)->path, path) == 0)
            return 0;
    }
    pgo_file *file = bp_allocate(NULL, sizeof *file);
    file->path = bp_copy_string(NULL, path);
    int result = read_bytes(file, error);
    if (result == 0) {
        result = clr_assembly_parse(file->bytes.bytes, file->bytes.size, &file->assembly, error);
        if (result < 0)
            bp_fail(error, result, "%s %s", path, error->message);
    }
    if (result < 0) {
        destroy_file(file);
        return result;
    }
    file->hash = bp_fingerprint(0, file->bytes.bytes, file->bytes.size);
    *bp_array_push(&modules->files) = file;
    *opened = file;
    return 0;
}

static bool has_name_of(const profile_module *module, const pgo_file *file)
{
    char *name = pgo_module_assembly_name(module);
    bool same = strcasecmp(name, file->assembly.name) == 0 ||
                strcasecmp(profile_file_name(module->path), profile_file_name(file->path)) == 0;
    bp_free(NULL, name);
    return same;
}

/* A trace from .NET itself has only the PDB's GUID, and not even that for an assembly without
 * symbols. Then the name must do, and each method's blocks are compared later. */
static bool is_same_build(const profile_module *module, const pgo_file *file)
{
    if (module->source_hash != 0)
        return module->source_hash == file->hash;
    if (profile_is_debug_id(module->debug_id))
        return memcmp(module->debug_id, file->assembly.debug_id, sizeof module->debug_id) == 0;
    return has_name_of(module, file);
}

static int export_file(pgo_modules *modules, const char *path, bp_error *error)
{
    const pgo_file *file = NULL;
    int result = open_file(modules, path, &file, error);
    if (result < 0)
        return result;
    const profile *source = modules->source;
    size_t matches = 0;
    size_t other_builds = 0;
    for (size_t i = 0; i < source->modules.count; i++) {
        pgo_module *module = &modules->items[i];
        if (is_same_build(&source->modules.items[i], file)) {
            module->file = module->file ? module->file : file;
            module->exported = module->searched = true;
            matches++;
        } else if (module->has_counts && has_name_of(&source->modules.items[i], file)) {
            module->searched = true;
            other_builds++;
        }
    }
    if (matches == 0 && other_builds > 0)
        return pgo_fail_differs(error, file, "it is another build");
    if (matches == 0)
        return bp_fail(error, -ENOENT,
                       "the trace has no counts for the assembly %s; `blockpipe report` lists "
                       "what it has",
                       path);
    if (other_builds > 0)
        message_send(modules->options->on_warning, "left out the counts of %zu other build%s of %s",
                     other_builds, other_builds == 1 ? "" : "s", file->assembly.name);
    return 0;
}

static int export_folder(pgo_modules *modules, const char *folder, bp_error *error)
{
    const profile *source = modules->source;
    int result = 0;
    bool found = false;
    for (size_t i = 0; i < source->modules.count && result == 0; i++) {
        char *path = format_text("%s/%s", folder, profile_file_name(source->modules.items[i].path));
        if (modules->items[i].has_counts && access(path, F_OK) == 0) {
            found = true;
            if (!modules->items[i].searched)
                result = export_file(modules, path, error);
        }
        bp_free(NULL, path);
    }
    if (!found)
        return bp_fail(error, -ENOENT, "the folder %s holds none of the profiled assemblies",
                       folder);
    return result;
}

static char *locate(const pgo_modules *modules, uint32_t module)
{
    return source_locate(&modules->options->paths, modules->source->modules.items[module].path);
}

static int export_recorded(pgo_modules *modules, bp_error *error)
{
    const profile *source = modules->source;
    int result = 0;
    for (uint32_t i = 0; i < source->modules.count && result == 0; i++) {
        if (!modules->items[i].has_counts || modules->items[i].searched)
            continue;
        char *path = locate(modules, i);
        if (path)
            result = export_file(modules, path, error);
        bp_free(NULL, path);
    }
    /* Only now, since the file of one build also settles the other builds of that assembly. */
    for (uint32_t i = 0; i < source->modules.count && result == 0; i++) {
        if (modules->items[i].has_counts && !modules->items[i].searched)
            result = bp_fail(error, -ENOENT,
                             "the profiled assembly %s is missing; name the assemblies to export "
                             "with --assembly",
                             source->modules.items[i].path);
    }
    return result;
}

/* In a merged trace, a method that did not change belongs to several builds. */
static uint32_t build_of(const profile_function *function, size_t index)
{
    return index == 0 ? function->module : function->aliases.items[index - 1].module;
}

static bool names_a_module(const pgo_modules *modules)
{
    for (size_t i = 0; i < modules->source->modules.count; i++) {
        if (modules->items[i].has_counts && modules->source->modules.items[i].path[0] != '\0')
            return true;
    }
    return false;
}

int pgo_modules_init(pgo_modules *modules, const profile *source, const pgo_options *options,
                     bp_error *error)
{
    *modules = (pgo_modules){.source = source, .options = options};
    modules->items = bp_allocate(NULL, (source->modules.count + 1) * sizeof *modules->items);
    bool any = false;
    for (size_t i = 0; i < source->functions.count; i++) {
        const profile_function *function = &source->functions.items[i];
        for (size_t j = 0; j <= function->aliases.count && pgo_function_ran(function); j++)
            any = modules->items[build_of(function, j)].has_counts = true;
    }
    if (!any)
        return bp_fail(
            error, -ENODATA,
            "the trace has no counts of .NET methods; record one with `blockpipe "
            "collect --counts blocks -- blockpipe-dotnet APP` or `-- blockpipe-mono APP`");
    if (!names_a_module(modules))
        return bp_fail(error, -ENODATA,
                       "the trace does not say which assemblies its methods are in; record it "
                       "with `blockpipe collect`, or with the keywords 0x14000080018");
    int result = options->assembly_count == 0 ? export_recorded(modules, error) : 0;
    for (size_t i = 0; i < options->assembly_count && result == 0; i++) {
        const char *path = options->assemblies[i];
        result = (path_is_folder(path) ? export_folder : export_file)(modules, path, error);
    }
    return result;
}

void pgo_modules_fini(pgo_modules *modules)
{
    for (size_t i = 0; i < modules->files.count; i++)
        destroy_file(modules->files.items[i]);
    bp_array_fini(&modules->files);
    bp_free(NULL, modules->items);
}

const clr_assembly *pgo_modules_find(pgo_modules *modules, uint32_t module)
{
    const profile *source = modules->source;
    if (module >= source->modules.count)
        return NULL;
    pgo_module *wanted = &modules->items[module];
    if (!wanted->searched) {
        wanted->searched = true;
        char *path = locate(modules, module);
        const pgo_file *file = NULL;
        bp_error ignored;
        if (path && open_file(modules, path, &file, &ignored) == 0 &&
            is_same_build(&source->modules.items[module], file))
            wanted->file = file;
        bp_free(NULL, path);
    }
    return wanted->file ? &wanted->file->assembly : NULL;
}

const pgo_file *pgo_modules_exported_file(const pgo_modules *modules,
                                          const profile_function *function)
{
    for (size_t i = 0; i <= function->aliases.count; i++) {
        const pgo_module *module = &modules->items[build_of(function, i)];
        if (module->exported)
            return module->file;
    }
    return NULL;
}
