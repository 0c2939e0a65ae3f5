#include "server/live/unloaded.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

#include "server/live/environment.h"
#include "server/profile/trace_file.h"
#include "server/support/scratch_file.h"
#include "server/support/units.h"
#include "transport/endpoint.h"

typedef struct {
    coverage *known;
    const coverage_language *language;
    FILE *list; /* each path with its NUL */
    size_t found;
    size_t unwatched;
    bp_buffer path;
} file_walk;

/* ---- Finding ---- */

static bool holds_entry(file_walk *walk, const char *name)
{
    size_t size = walk->path.size;
    bp_buffer_printf(&walk->path, "/%s", name);
    bool exists = access(bp_buffer_text(&walk->path), F_OK) == 0;
    walk->path.size = size;
    return exists;
}

/* Hidden folders, environments, and the copies that packaging makes. */
static bool is_left_alone(file_walk *walk, const char *name)
{
    return name[0] == '.' || coverage_is_installation(name, strlen(name)) ||
           strcmp(name, "__pycache__") == 0 ||
           coverage_is_environment(bp_buffer_text(&walk->path), walk->path.size) ||
           (strcmp(name, "build") == 0 && holds_entry(walk, "lib"));
}

/* An empty file, as an __init__.py often is, is not worth starting an interpreter for. */
static void note_file(file_walk *walk, bool is_empty)
{
    const char *path = bp_buffer_text(&walk->path);
    if (coverage_language_of(path, NULL) != walk->language ||
        !coverage_scope_holds(walk->known->scope, path) ||
        bp_intern_find(&walk->known->paths, path, walk->path.size) != BP_INTERN_NONE ||
        bp_intern_find(&walk->known->codeless_paths, path, walk->path.size) != BP_INTERN_NONE)
        return;
    if (!coverage_was_watched(walk->known, path)) {
        walk->unwatched++;
    } else if (is_empty) {
        coverage_add_empty_file(walk->known, path);
    } else {
        fwrite(path, 1, walk->path.size + 1, walk->list);
        walk->found++;
    }
}

/* Links are not followed. A folder inside a package that is none itself holds data. */
static void walk_entry(file_walk *walk, const char *name, bool in_package)
{
    struct stat status;
    if (lstat(walk->path.size ? bp_buffer_text(&walk->path) : "/", &status) != 0)
        return;
    if (S_ISREG(status.st_mode) && (!name || name[0] != '.'))
        note_file(walk, status.st_size == 0);
    if (!S_ISDIR(status.st_mode) || (name && is_left_alone(walk, name)))
        return;
    bool is_package =
        walk->language->package_mark && holds_entry(walk, walk->language->package_mark);
    DIR *folder = in_package && !is_package
                      ? NULL
                      : opendir(walk->path.size ? bp_buffer_text(&walk->path) : "/");
    size_t size = walk->path.size;
    for (const struct dirent *entry; folder && (entry = readdir(folder)); walk->path.size = size) {
        bp_buffer_printf(&walk->path, "/%s", entry->d_name);
        walk_entry(walk, entry->d_name, is_package);
    }
    if (folder)
        closedir(folder);
}

/* ---- Listing ---- */

static void prepare_environment(live_environment *variables, const coverage *self,
                                const char *trace_path)
{
    owned_texts filters = {0};
    coverage_scope_list_filters(self->scope, &(source_paths){0}, &filters);
    live_environment_init(variables);
    live_environment_count(variables, &(live_options){.counts = PROFILE_COUNTS_BLOCKS,
                                                      .has_counts = true,
                                                      .filters = (const char *const *)filters.items,
                                                      .filter_count = filters.count});
    live_environment_set(variables, "BLOCKPIPE_OUTPUT", trace_path);
    live_environment_set(variables, "DOTNET_DiagnosticPorts", "");
    owned_texts_fini(&filters);
}

/* The launcher beside this program, or else whichever PATH has. */
static void find_launcher(char path[PATH_MAX], const char *name)
{
    size_t size = PATH_MAX;
    char *slash = uv_exepath(path, &size) == 0 ? strrchr(path, '/') : NULL;
    if (slash)
        snprintf(slash + 1, (size_t)(path + PATH_MAX - slash - 1), "%s", name);
    if (!slash || access(path, X_OK) != 0)
        snprintf(path, PATH_MAX, "%s", name);
}

/* Whether it succeeded. All that it prints goes to standard error. */
static bool run_to_end(char *const *command, const live_environment *variables, FILE *input)
{
    posix_spawn_file_actions_t streams;
    posix_spawn_file_actions_init(&streams);
    posix_spawn_file_actions_adddup2(&streams, fileno(input), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&streams, STDERR_FILENO, STDOUT_FILENO);
    signal(SIGCHLD, SIG_DFL); /* inherited as ignored, it would leave no status to wait for */
    pid_t pid = 0;
    int status = posix_spawnp(&pid, command[0], &streams, NULL, command, variables->items);
    posix_spawn_file_actions_destroy(&streams);
    return status == 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

static int run_launcher(const file_walk *walk, const char *trace_path, bp_error *error)
{
    char launcher[PATH_MAX];
    find_launcher(launcher, walk->language->launcher);
    live_environment variables;
    prepare_environment(&variables, walk->known, trace_path);
    size_t language = (size_t)(walk->language - coverage_languages);
    const char *interpreter = walk->known->interpreters[language];
    live_environment_set(&variables, "BLOCKPIPE_RECORDED_RUNTIME", walk->known->runtimes[language]);
    live_environment_set(&variables, "BLOCKPIPE_RECORDED_INTERPRETER",
                         interpreter ? interpreter : "");
    bool listed =
        run_to_end((char *[]){launcher, (char *)"--list-code", NULL}, &variables, walk->list);
    live_environment_fini(&variables);
    if (listed)
        return 0;
    return bp_fail(error, -EIO,
                   "%s could not list the %s that never loaded; mend it, or leave them out "
                   "with --loaded-only",
                   walk->language->launcher, units_counted(walk->found, "file").text);
}

static int add_listed(coverage *self, const file_walk *walk, bp_error *error)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/blockpipe-list-XXXXXX", bp_endpoint_directory());
    int descriptor = fflush(walk->list) == 0 ? mkstemp(path) : -1;
    if (descriptor < 0)
        return bp_fail(error, -errno, "cannot write %s: %s", path, strerror(errno));
    close(descriptor);
    rewind(walk->list);
    trace_file *trace = NULL;
    int status = run_launcher(walk, path, error);
    if (status == 0 && (status = trace_file_open(path, NULL, &trace, error)) == 0) {
        coverage_add(self, trace_file_profile(trace), false);
        trace_file_close(trace);
    }
    unlink(path);
    return status;
}

int coverage_add_unloaded(coverage *self, bp_error *error)
{
    int status = 0;
    for (size_t index = 0; status == 0 && index < LANGUAGE_COUNT; index++) {
        file_walk walk = {.known = self, .language = &coverage_languages[index]};
        if (!self->speaks[index] || (status = scratch_file_open(&walk.list, error)) < 0)
            continue;
        for (size_t root = 0; root < self->scope->roots.count; root++) {
            bp_buffer_clear(&walk.path);
            bp_buffer_put_text(&walk.path, self->scope->roots.items[root]);
            walk_entry(&walk, NULL, false);
        }
        if (walk.unwatched > 0)
            message_send(self->on_warning,
                         "left out %zu of the source files, which the recording's --source or "
                         "--filter did not take in",
                         walk.unwatched);
        if (walk.found > 0)
            status = add_listed(self, &walk, error);
        bp_buffer_fini(&walk.path);
        fclose(walk.list);
    }
    return status;
}
