#include "server/live/environment.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "server/support/format.h"

/* A host gets into an unprepared program by coming first in a list that its runtime reads. */
static const struct {
    const char *variable;
    const char *path;
    const char *separators;
} INJECTIONS[] = {
    {"PYTHONPATH", LIVE_PYTHON_STARTUP, ":"},
    {"LD_PRELOAD", "libblockpipe-inject.so", ": "},
};

/* As from this program's own folder. */
static const char *const LIBRARY_FOLDERS[] = {BLOCKPIPE_LIBRARIES_FROM_PROGRAM, "../lib"};

/* By default .NET counts edges, roughly, and only in hot methods. */
static const char *const EXACT_COUNT_SETTINGS[][2] = {
    {"DOTNET_TieredCompilation", "1"},       {"DOTNET_TieredPGO", "1"},
    {"DOTNET_JitEdgeProfiling", "0"},        {"DOTNET_TieredPGO_InstrumentOnlyHotCode", "0"},
    {"DOTNET_JitMinimalJitProfiling", "0"},  {"DOTNET_JitScalableProfiling", "0"},
    {"DOTNET_TC_CallCounting", "0"},         {"DOTNET_TC_OnStackReplacement", "0"},
    {"DOTNET_JitInterlockedProfiling", "1"}, {"DOTNET_JitCollect64BitCounts", "1"},
    {"DOTNET_TC_QuickJitForLoops", "1"}};

void live_environment_init(live_environment *variables)
{
    *variables = (live_environment){0};
    for (char **entry = environ; *entry; entry++)
        *bp_array_push(variables) = bp_copy_string(NULL, *entry);
    bp_array_push(variables);
}

void live_environment_fini(live_environment *variables)
{
    for (size_t index = 0; index < variables->count; index++)
        bp_free(NULL, variables->items[index]);
    bp_array_fini(variables);
}

/* With a separator the value goes before what the variable holds, and otherwise in its place. */
static void put_variable(live_environment *variables, const char *name, const char *value,
                         char separator)
{
    bp_buffer entry = {0};
    bp_buffer_printf(&entry, "%s=%s", name, value);
    size_t head_size = strlen(name) + 1;
    size_t index = 0;
    while (variables->items[index] &&
           strncmp(variables->items[index], bp_buffer_text(&entry), head_size) != 0)
        index++;
    char *before = variables->items[index];
    if (!before)
        bp_array_push(variables);
    else if (separator && before[head_size])
        bp_buffer_printf(&entry, "%c%s", separator, before + head_size);
    bp_free(NULL, before);
    variables->items[index] = bp_buffer_take_text(&entry);
}

void live_environment_set(live_environment *variables, const char *name, const char *value)
{
    put_variable(variables, name, value, 0);
}

/* They are listed too, so that blockpipe-dotnet can take them out again. */
static void put_jit_settings(live_environment *variables)
{
    for (size_t index = 0; index < BP_COUNT_OF(EXACT_COUNT_SETTINGS); index++) {
        put_variable(variables, EXACT_COUNT_SETTINGS[index][0], EXACT_COUNT_SETTINGS[index][1], 0);
        put_variable(variables, "BLOCKPIPE_JIT_SETTINGS", EXACT_COUNT_SETTINGS[index][0], ';');
    }
}

void live_environment_count(live_environment *variables, const live_options *session)
{
    if (session->has_counts)
        put_variable(variables, "BLOCKPIPE_COUNTS", profile_counts_names[session->counts], 0);
    bp_buffer filters = {0};
    for (size_t index = 0; index < session->filter_count; index++) {
        bp_buffer_put_text(&filters, index > 0 ? ";" : "");
        for (const char *glob = session->filters[index]; *glob; glob++)
            bp_buffer_put_u8(&filters, *glob == ';' ? '?' : (uint8_t)*glob);
    }
    if (session->filter_count > 0)
        put_variable(variables, "BLOCKPIPE_FILTER", bp_buffer_text(&filters), 0);
    bp_buffer_fini(&filters);
    if (live_counts_suit_jit(session->counts) && session->launched)
        put_jit_settings(variables);
}

void live_environment_connect(live_environment *variables, const char *socket_path,
                              const char *name)
{
    char *port = format_text("%s,suspend,connect", socket_path);
    put_variable(variables, name, port, ';');
    bp_free(NULL, port);
}

void live_ask_for_test_labels(void)
{
    const char *others = getenv("PYTEST_PLUGINS");
    char *plugins = format_text("blockpipe.pytest_plugin%s%s", others && *others ? "," : "",
                                others ? others : "");
    setenv("PYTEST_PLUGINS", plugins, 1);
    setenv("BLOCKPIPE_LABELS", "tests", 1);
    bp_free(NULL, plugins);
}

char *live_installed_path(const char *relative_path)
{
    char program[PATH_MAX] = {0};
    char *slash =
        readlink("/proc/self/exe", program, sizeof program - 1) > 0 ? strrchr(program, '/') : NULL;
    char *found = NULL;
    for (size_t index = 0; slash && !found && index < BP_COUNT_OF(LIBRARY_FOLDERS); index++) {
        char *path = format_text("%.*s/%s/%s", (int)(slash - program), program,
                                 LIBRARY_FOLDERS[index], relative_path);
        found = realpath(path, NULL);
        bp_free(NULL, path);
    }
    return found;
}

int live_environment_inject(live_environment *variables, bp_error *error)
{
    char launcher[16]; /* so that only the command itself says why it cannot be attached to */
    snprintf(launcher, sizeof launcher, "%d", (int)getpid());
    put_variable(variables, "BLOCKPIPE_LAUNCHER", launcher, 0);
    put_variable(variables, "BLOCKPIPE_START", "1", 0); /* for the wheel's .pth file */
    int status = bp_fail(error, -ENOENT,
                         "no host is installed beside this program, so there is nothing to load; "
                         "install Blockpipe's Python or Lua host");
    for (size_t index = 0; index < BP_COUNT_OF(INJECTIONS) && status != -EINVAL; index++) {
        char *path = live_installed_path(INJECTIONS[index].path);
        if (path && strpbrk(path, INJECTIONS[index].separators)) {
            status = bp_fail(
                error, -EINVAL,
                "%s cannot hold %s; install Blockpipe in a folder without colons and spaces",
                INJECTIONS[index].variable, path);
        } else if (path) {
            put_variable(variables, INJECTIONS[index].variable, path, ':');
            status = 0;
        }
        bp_free(NULL, path);
    }
    return status;
}
