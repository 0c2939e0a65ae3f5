#include "server/live/launch.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "server/live/procfs.h"

#define PORTS_VARIABLE "DOTNET_DiagnosticPorts"
#define MAX_GENERATIONS 256

typedef BP_ARRAY(char *) environment;

/* By default .NET counts edges, roughly, and only in hot methods. */
static const char *const EXACT_COUNT_SETTINGS[][2] = {
    {"DOTNET_TieredCompilation", "1"},       {"DOTNET_TieredPGO", "1"},
    {"DOTNET_JitEdgeProfiling", "0"},        {"DOTNET_TieredPGO_InstrumentOnlyHotCode", "0"},
    {"DOTNET_JitMinimalJitProfiling", "0"},  {"DOTNET_JitScalableProfiling", "0"},
    {"DOTNET_TC_CallCounting", "0"},         {"DOTNET_TC_OnStackReplacement", "0"},
    {"DOTNET_JitInterlockedProfiling", "1"}, {"DOTNET_JitCollect64BitCounts", "1"}};

static void set_variable(environment *variables, const char *name, const char *value)
{
    bp_buffer entry = {0};
    bp_buffer_printf(&entry, "%s=%s", name, value);
    size_t index = 0;
    while (index < variables->count &&
           strncmp(variables->items[index], bp_buffer_text(&entry), strlen(name) + 1) != 0)
        index++;
    if (index == variables->count)
        bp_array_push(variables);
    bp_free(NULL, variables->items[index]);
    variables->items[index] = bp_buffer_take_text(&entry);
}

static void set_count_variables(environment *variables, const live_options *session)
{
    if (session->counts != LIVE_COUNTS_DEFAULT)
        set_variable(variables, "BLOCKPIPE_COUNTS",
                     live_counts_names[session->counts - LIVE_COUNTS_NONE]);
    bp_buffer filters = {0};
    for (size_t index = 0; index < session->filter_count; index++) {
        bp_buffer_put_text(&filters, index > 0 ? ";" : "");
        for (const char *glob = session->filters[index]; *glob; glob++)
            bp_buffer_put_u8(&filters, *glob == ';' ? '?' : (uint8_t)*glob);
    }
    if (session->filter_count > 0)
        set_variable(variables, "BLOCKPIPE_FILTER", bp_buffer_text(&filters));
    bp_buffer_fini(&filters);
    if (session->counts > LIVE_COUNTS_NONE)
        for (size_t index = 0; index < BP_COUNT_OF(EXACT_COUNT_SETTINGS); index++)
            set_variable(variables, EXACT_COUNT_SETTINGS[index][0], EXACT_COUNT_SETTINGS[index][1]);
}

static void build_environment(environment *variables, const live_launch_options *options)
{
    for (char **entry = environ; *entry; entry++)
        *bp_array_push(variables) = bp_copy_string(NULL, *entry);
    const char *other_ports = getenv(PORTS_VARIABLE);
    bp_buffer ports = {0};
    bp_buffer_printf(&ports, "%s,suspend,connect", options->socket_path);
    if (other_ports && *other_ports)
        bp_buffer_printf(&ports, ";%s", other_ports);
    set_variable(variables, PORTS_VARIABLE, bp_buffer_text(&ports));
    bp_buffer_fini(&ports);
    set_count_variables(variables, options->session);
    bp_array_push(variables);
}

static const char *advice_for(const char *program, int status)
{
    if (status == -EACCES)
        return "; make it executable, or put its interpreter before it";
    if (status != -ENOENT)
        return "";
    return strchr(program, ' ') ? "; check its name, and do not quote it with its arguments"
                                : "; check its name and PATH";
}

int live_launch(uv_loop_t *loop, uv_process_t *process, const live_launch_options *options,
                bp_error *error)
{
    environment variables = {0};
    build_environment(&variables, options);
    uv_stdio_container_t streams[3];
    for (size_t index = 0; index < BP_COUNT_OF(streams); index++)
        streams[index] =
            (uv_stdio_container_t){.flags = options->streams[index] < 0 ? UV_IGNORE : UV_INHERIT_FD,
                                   .data.fd = options->streams[index]};
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    int status =
        uv_spawn(loop, process,
                 &(uv_process_options_t){.exit_cb = options->on_exit,
                                         .file = options->command[0],
                                         .args = options->command,
                                         .env = variables.items,
                                         .flags = options->own_session ? UV_PROCESS_DETACHED : 0,
                                         .stdio_count = BP_COUNT_OF(streams),
                                         .stdio = streams});
    for (size_t index = 0; index < variables.count; index++)
        bp_free(NULL, variables.items[index]);
    bp_array_fini(&variables);
    if (status != 0)
        return bp_fail(error, status, "cannot start '%s': %s%s", options->command[0],
                       uv_strerror(status), advice_for(options->command[0], status));
    return 0;
}

bool live_reap_orphans(const uv_process_t *process)
{
    for (;;) {
        siginfo_t ended = {0};
        if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) != 0)
            return false;
        if (ended.si_pid == 0 ||
            (ended.si_pid == process->pid && uv_is_active((const uv_handle_t *)process)))
            return true;
        waitpid(ended.si_pid, NULL, 0);
    }
}

static bool descends_from(uint64_t pid, uint64_t ancestor)
{
    procfs_status status;
    for (int generation = 0; generation < MAX_GENERATIONS; generation++) {
        if (!procfs_read_status(pid, &status))
            return false;
        pid = status.parent;
        if (pid == ancestor)
            return true;
    }
    return false;
}

void live_signal_tree(const uv_process_t *process, int signal_number)
{
    procfs_numbers pids = {0};
    procfs_list(&pids);
    size_t count = 0;
    for (size_t index = 0; index < pids.count; index++)
        if (descends_from(pids.items[index], (uint64_t)process->pid))
            pids.items[count++] = pids.items[index];
    kill(process->pid, signal_number);
    for (size_t index = 0; index < count; index++)
        kill((pid_t)pids.items[index], signal_number);
    bp_array_fini(&pids);
}
