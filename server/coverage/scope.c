#include "server/coverage/scope.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/glob.h"

static const char *const INSTALLATIONS[] = {"site-packages", "dist-packages", "node_modules",
                                            "lua_modules", ".luarocks"};

void owned_texts_fini(owned_texts *texts)
{
    for (size_t index = 0; index < texts->count; index++)
        bp_free(NULL, texts->items[index]);
    bp_array_fini(texts);
}

static char *resolve(const char *path)
{
    char resolved[PATH_MAX];
    if (!realpath(path, resolved))
        return NULL;
    return bp_copy_string(NULL, strcmp(resolved, "/") == 0 ? "" : resolved);
}

int coverage_scope_init(coverage_scope *scope, const char *const *folders, size_t count,
                        bp_error *error)
{
    scope->working_folder = resolve(".");
    for (size_t index = 0; index < (count > 0 ? count : 1); index++) {
        const char *folder = count > 0 ? folders[index] : ".";
        char *root = resolve(folder);
        if (!root)
            return bp_fail(error, -errno, "cannot find the sources %s: %s", folder,
                           strerror(errno));
        *bp_array_push(&scope->roots) = root;
    }
    return 0;
}

void coverage_scope_fini(coverage_scope *scope)
{
    owned_texts_fini(&scope->roots);
    bp_free(NULL, scope->working_folder);
}

/* What follows the folder in the path, from its slash on; NULL if the path lies elsewhere. */
static const char *below(const char *folder, const char *path)
{
    size_t size = folder ? strlen(folder) : 0;
    return folder && strncmp(path, folder, size) == 0 && (path[size] == '/' || !path[size])
               ? path + size
               : NULL;
}

bool coverage_is_installation(const char *name, size_t size)
{
    for (size_t index = 0; index < BP_COUNT_OF(INSTALLATIONS); index++)
        if (strlen(INSTALLATIONS[index]) == size && memcmp(INSTALLATIONS[index], name, size) == 0)
            return true;
    return false;
}

/* An environment that holds the interpreter itself has the standard library beside its packages. */
static bool is_installed(const char *rest)
{
    for (const char *slash = rest; *slash; slash += 1 + strcspn(slash + 1, "/"))
        if (coverage_is_installation(slash + 1, strcspn(slash + 1, "/")))
            return true;
    return strstr(rest, "/lib/python3.") != NULL;
}

static bool holds_entry(const char *folder, size_t size, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/%s", (int)size, folder, name);
    return access(path, F_OK) == 0;
}

bool coverage_is_environment(const char *folder, size_t size)
{
    return holds_entry(folder, size, "pyvenv.cfg") || holds_entry(folder, size, "conda-meta");
}

/* As `pytest` itself is. `rest` is the path's end. */
static bool is_installed_script(const char *path, const char *rest)
{
    for (const char *bin = rest; (bin = strstr(bin, "/bin/")); bin++)
        if (coverage_is_environment(path, (size_t)(bin - path)))
            return true;
    return false;
}

const char *coverage_scope_shorten(const coverage_scope *scope, const char *path)
{
    const char *rest = below(scope->working_folder, path);
    return rest && *rest ? rest + 1 : path;
}

static bool is_omitted(const coverage_scope *scope, const char *path)
{
    for (size_t index = 0; index < scope->omitted_count; index++)
        if (bp_glob_selects_path(scope->omitted[index], path))
            return true;
    return false;
}

bool coverage_scope_holds(const coverage_scope *scope, const char *path)
{
    for (size_t index = 0; index < scope->roots.count; index++) {
        const char *rest = below(scope->roots.items[index], path);
        if (rest && !is_installed(rest) && !is_installed_script(path, rest))
            return !is_omitted(scope, path);
    }
    return false;
}

static void add_filter(owned_texts *filters, const char *sign, const char *root, const char *folder)
{
    bp_buffer glob = {0};
    bp_buffer_printf(&glob, "%s%s*%s%s%s", sign, root, *folder ? "/" : "", folder,
                     *folder ? "/*" : "");
    *bp_array_push(filters) = bp_buffer_take_text(&glob);
}

/* One root may lie in another's installed packages, so those are left out only if it is alone. */
void coverage_scope_list_filters(const coverage_scope *scope, const source_paths *paths,
                                 owned_texts *filters)
{
    for (size_t index = 0; index < paths->map_count; index++) {
        char *recorded = bp_copy_string(NULL, paths->maps[index]);
        recorded[strcspn(recorded, "=")] = '\0';
        add_filter(filters, "", recorded, "");
        bp_free(NULL, recorded);
    }
    for (size_t index = 0; index < scope->roots.count; index++)
        add_filter(filters, "", scope->roots.items[index], "");
    for (size_t index = 0; scope->roots.count == 1 && index < BP_COUNT_OF(INSTALLATIONS); index++)
        add_filter(filters, "!", scope->roots.items[0], INSTALLATIONS[index]);
}
