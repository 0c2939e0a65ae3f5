#include "server/live/processes.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/glob.h"
#include "base/text.h"
#include "server/live/procfs.h"
#include "server/support/format.h"
#include "server/support/path.h"
#include "transport/endpoint.h"

#define MAX_LISTED_MATCHES 8

typedef struct listening_socket {
    bp_endpoint endpoint;
    uint64_t network;
    uint64_t inode;
    char *path; /* as its owner sees it */
} listening_socket;

static void add_socket(void *user, uint64_t inode, const char *path)
{
    live_sockets *table = user;
    const char *slash = strrchr(path, '/');
    bp_endpoint endpoint;
    if (bp_endpoint_parse_name(slash ? slash + 1 : path, &endpoint))
        *bp_array_push(&table->sockets) =
            (listening_socket){endpoint, table->network, inode, bp_copy_string(NULL, path)};
}

void live_sockets_fini(live_sockets *table)
{
    for (size_t index = 0; index < table->sockets.count; index++)
        bp_free(NULL, table->sockets.items[index].path);
    bp_array_fini(&table->sockets);
    bp_map_fini(&table->networks_read);
}

static const listening_socket *find_socket(live_sockets *table, uint64_t pid)
{
    procfs_status status;
    if (!procfs_read_status(pid, &status))
        return NULL;
    table->network = procfs_network(pid);
    if (!bp_map_find(&table->networks_read, table->network)) {
        bp_map_insert(&table->networks_read, table->network);
        procfs_visit_listeners(pid, add_socket, table);
    }
    const listening_socket *found = NULL;
    for (size_t index = 0; index < table->sockets.count; index++) {
        const listening_socket *next = &table->sockets.items[index];
        if (next->network == table->network && next->endpoint.pid == status.own_pid &&
            (!found || next->endpoint.is_router) &&
            (next->endpoint.key == bp_endpoint_key(pid) || procfs_holds_socket(pid, next->inode)))
            found = next;
    }
    return found;
}

uint64_t live_sockets_find(live_sockets *table, uint64_t pid)
{
    const listening_socket *socket = find_socket(table, pid);
    return socket ? socket->inode : 0;
}

/* Gives a path to the socket from here, or NULL with errno set. */
static char *reach(uint64_t pid, const char *path)
{
    char *through =
        format_text("/proc/%" PRIu64 "/%s%s", pid, *path == '/' ? "root" : "cwd/", path);
    /* After chroot, the socket is outside the root that the process now has. */
    bool shared = *path == '/' && access(path, F_OK) == 0 &&
                  (access(through, F_OK) != 0 || path_is_same_file(path, through));
    const char *chosen = shared ? path : through;
    char *reached = access(chosen, W_OK) == 0 ? bp_copy_string(NULL, chosen) : NULL;
    int reason = errno;
    bp_free(NULL, through);
    errno = reason;
    return reached;
}

static int describe(live_sockets *table, uint64_t pid, live_process *process)
{
    const listening_socket *socket = find_socket(table, pid);
    if (!socket)
        return -ENOTSOCK;
    char *path = reach(pid, socket->path);
    if (!path)
        return errno == ENOENT ? -ENOENT : -EACCES;
    *process = (live_process){pid, procfs_runtime(pid), procfs_command(pid), path, socket->inode};
    return 0;
}

void live_list_processes(live_processes *processes)
{
    live_sockets table = {0};
    procfs_numbers pids = {0};
    procfs_list(&pids);
    live_process process;
    for (size_t index = 0; index < pids.count; index++)
        if (describe(&table, pids.items[index], &process) == 0)
            *bp_array_push(processes) = process;
    bp_array_fini(&pids);
    live_sockets_fini(&table);
}

void live_process_fini(live_process *process)
{
    bp_free(NULL, process->runtime);
    bp_free(NULL, process->command);
    bp_free(NULL, process->socket_path);
    *process = (live_process){0};
}

void live_processes_fini(live_processes *processes)
{
    for (size_t index = 0; index < processes->count; index++)
        live_process_fini(&processes->items[index]);
    bp_array_fini(processes);
}

static bool has_stale_socket(uint64_t pid)
{
    DIR *folder = opendir(bp_endpoint_directory());
    if (!folder)
        return false;
    bool found = false;
    bp_endpoint endpoint;
    for (const struct dirent *entry; !found && (entry = readdir(folder));)
        found = bp_endpoint_parse_name(entry->d_name, &endpoint) && endpoint.pid == pid;
    closedir(folder);
    return found;
}

static const char *explain(uint64_t pid, int status)
{
    if (status == -EACCES)
        return "belongs to another user; run as that user or as root";
    if (status == -ENOENT)
        return "listens on a socket whose file was deleted; restart it to attach";
    if (status == -ESRCH)
        return has_stale_socket(pid)
                   ? "has ended and left a stale socket; 'blockpipe ps' lists the live processes"
                   : "does not exist; 'blockpipe ps' lists the processes to attach to";
    if (has_stale_socket(pid))
        return "has only a stale socket, which nobody listens on; 'blockpipe ps' lists the "
               "processes to attach to";
    return "has no provider listening (or its TMPDIR is unwritable or too long for a socket); add "
           "--inject if it is CPython 3.14 or later, or start it with 'blockpipe run -- COMMAND'";
}

/* A process that changes its user leaves its socket to the one who started it. */
static bool explain_owner(live_sockets *table, uint64_t pid, bp_error *error)
{
    const listening_socket *socket = find_socket(table, pid);
    struct stat file;
    if (!socket || *socket->path != '/' || stat(socket->path, &file) != 0 ||
        file.st_uid == geteuid())
        return false;
    bp_fail(error, 0,
            "process %" PRIu64 " was started by another user, who owns its socket; run as root",
            pid);
    if (error && file.st_uid != 0)
        bp_fail(error, 0, "%s or as user %u", error->message, (unsigned)file.st_uid);
    return true;
}

int live_find_pid(uint64_t pid, live_process *process, bp_error *error)
{
    live_sockets table = {0};
    int status = describe(&table, pid, process);
    if (status == -ENOTSOCK && !procfs_read_status(pid, &(procfs_status){0}))
        status = -ESRCH;
    if (status != 0 && !(status == -EACCES && explain_owner(&table, pid, error)))
        bp_fail(error, status, "process %" PRIu64 " %s", pid, explain(pid, status));
    live_sockets_fini(&table);
    return status;
}

static bool word_is_named(char *word, const char *name)
{
    char *slash = strrchr(word, '/');
    char *file = slash ? slash + 1 : word;
    if (bp_glob_selects_path(name, word))
        return true;
    char *dot = strrchr(file, '.');
    if (dot)
        *dot = 0;
    return bp_glob_matches(name, file);
}

bool live_command_is_named(const char *command, const char *name)
{
    char *copy = bp_copy_string(NULL, command);
    char *rest = NULL;
    bool named = strchr(name, ' ') && strstr(command, name);
    for (char *word = strtok_r(copy, " ", &rest); word && !named; word = strtok_r(NULL, " ", &rest))
        named = *word != '-' && word_is_named(word, name);
    bp_free(NULL, copy);
    return named;
}

static bool has_named_parent(uint64_t pid, const char *name, const live_processes *all)
{
    procfs_status status;
    procfs_read_status(pid, &status);
    for (size_t index = 0; index < all->count; index++)
        if (all->items[index].pid == status.parent)
            return live_command_is_named(all->items[index].command, name);
    return false;
}

int live_find_name(const char *name, bool topmost, live_process *process, bp_error *error)
{
    live_processes all = {0};
    live_list_processes(&all);
    bp_buffer pids = {0};
    live_process *match = NULL;
    size_t count = 0;
    for (size_t index = 0; index < all.count; index++) {
        if (!live_command_is_named(all.items[index].command, name) ||
            (topmost && has_named_parent(all.items[index].pid, name, &all)))
            continue;
        match = &all.items[index];
        if (++count <= MAX_LISTED_MATCHES)
            bp_buffer_printf(&pids, "%s%" PRIu64, count > 1 ? ", " : "", match->pid);
    }
    int status = 0;
    if (!match) {
        status = bp_fail(error, -ESRCH,
                         "no process to attach to is named '%s'; 'blockpipe ps' lists them", name);
    } else if (count > 1) {
        status =
            bp_fail(error, -ENOTUNIQ, "%zu processes are named '%s' (%s%s); choose one with -p",
                    count, name, bp_buffer_text(&pids), count > MAX_LISTED_MATCHES ? ", ..." : "");
    } else {
        *process = *match;
        *match = (live_process){0};
    }
    bp_buffer_fini(&pids);
    live_processes_fini(&all);
    return status;
}
