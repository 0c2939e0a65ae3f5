#include "server/live/dotnet_command.h"

#include <stdlib.h>

#include "server/live/environment.h"
#include "server/support/format.h"

static bool is_assembly(const char *word)
{
    const char *dot = strrchr(word, '.');
    return dot && strcmp(dot, ".dll") == 0;
}

/* The test platform's settings follow a `--`. */
static void name_test_host(live_dotnet_command *changed, const char *launcher)
{
    bool has_settings = false;
    for (size_t index = 0; index < changed->words.count; index++)
        has_settings |= strcmp(changed->words.items[index], "--") == 0;
    if (!has_settings)
        *bp_array_push(&changed->words) = "--";
    changed->added = format_text("RunConfiguration.DotNetHostPath=%s", launcher);
    *bp_array_push(&changed->words) = changed->added;
    if (getenv("BLOCKPIPE_LABELS")) /* a label holds for the whole process */
        *bp_array_push(&changed->words) = "RunConfiguration.DisableParallelization=true";
    changed->only_launchers_connect = true;
}

bool live_dotnet_command_init(live_dotnet_command *changed, char *const *command)
{
    *changed = (live_dotnet_command){0};
    if (strcmp(basename(command[0]), "dotnet") != 0 || !command[1])
        return false;
    bool is_test = strcmp(command[1], "test") == 0;
    bool is_program = strcmp(command[1], "exec") == 0 || is_assembly(command[1]);
    char *launcher = is_test || is_program ? live_installed_path("../bin/blockpipe-dotnet") : NULL;
    if (!launcher)
        return false;
    for (; *command; command++)
        *bp_array_push(&changed->words) = *command;
    if (is_test) {
        name_test_host(changed, launcher);
        bp_free(NULL, launcher);
    } else {
        changed->words.items[0] = changed->added = launcher;
    }
    bp_array_push(&changed->words);
    return true;
}

void live_dotnet_command_fini(live_dotnet_command *changed)
{
    bp_array_fini(&changed->words);
    bp_free(NULL, changed->added);
}
