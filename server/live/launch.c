#include "server/live/launch.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "server/live/procfs.h"

static const char *advice_for(const char *program, int status)
{
    if (status == -EACCES)
        return "; make it executable, or put its interpreter before it";
    if (status != -ENOENT)
        return "";
    return strchr(program, ' ') ? "; check its name, and do not quote it with its arguments"
                                : "; check its name and PATH";
}

static int cannot_start(const char *program, int status, bp_error *error)
{
    return bp_fail(error, status, "cannot start '%s': %s%s", program, uv_strerror(status),
                   advice_for(program, status));
}

int live_launch(uv_loop_t *loop, uv_process_t *process, const live_launch_options *options,
                bp_error *error)
{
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
                                         .env = options->variables->items,
                                         .flags = options->own_session ? UV_PROCESS_DETACHED : 0,
                                         .stdio_count = BP_COUNT_OF(streams),
                                         .stdio = streams});
    return status == 0 ? 0 : cannot_start(options->command[0], status, error);
}

int live_become(char **command, const live_environment *variables, bp_error *error)
{
    execvpe(command[0], command, variables->items);
    return cannot_start(command[0], -errno, error);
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

void live_signal_tree(const uv_process_t *process, int signal_number)
{
    procfs_numbers pids = {0};
    procfs_list(&pids);
    size_t count = 0;
    for (size_t index = 0; index < pids.count; index++)
        if (procfs_descends_from(pids.items[index], (uint64_t)process->pid))
            pids.items[count++] = pids.items[index];
    kill(process->pid, signal_number);
    for (size_t index = 0; index < count; index++)
        kill((pid_t)pids.items[index], signal_number);
    bp_array_fini(&pids);
}

static void relay_signal(void *user, int signal_number)
{
    live_relay *relay = user;
    /* The kernel discards SIGTSTP for a group that no shell could continue. */
    kill(-relay->group, signal_number == SIGTSTP ? SIGSTOP : signal_number);
    if (signal_number == SIGWINCH)
        return;
    signal_set_raise(&relay->signals, signal_number);
    kill(-relay->group, SIGCONT);
}

void live_relay_start(live_relay *relay, uv_loop_t *loop, pid_t group)
{
    *relay = (live_relay){group, {{SIGTSTP, SIGQUIT, SIGWINCH}, relay_signal, .user = relay}};
    signal_set_start(&relay->signals, loop);
}

bool live_is_in_foreground(void)
{
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (tcgetpgrp(descriptor) == getpgrp())
            return true;
    return false;
}
