/* What /proc says about processes. A process that is gone or hidden gives empty answers. */
#ifndef SERVER_LIVE_PROCFS_H
#define SERVER_LIVE_PROCFS_H

#include "base/array.h"
#include "base/buffer.h"

typedef BP_ARRAY(uint64_t) procfs_numbers;

/* These append ids, rising. */
void procfs_list(procfs_numbers *pids);
void procfs_list_threads(uint64_t pid, procfs_numbers *ids);

/* The same for a process and its descendants, whatever else the machine runs. It can miss one while
 * another ends. False, and appends none, if the kernel does not list children. */
bool procfs_list_tree(uint64_t root, procfs_numbers *pids);

bool procfs_is_listed(const procfs_numbers *rising, uint64_t id);

/* The id that the last new process or thread got, or 0 if that is unknown. */
uint64_t procfs_newest_id(void);

/* A descriptor for bp_proc_stat_read(), or -1. */
int procfs_open_state(uint64_t pid, uint64_t thread);

/* How long it has been on a processor, as of the kernel's last tick. 0 if that is unknown. */
uint64_t procfs_thread_cpu_ns(uint64_t pid, uint64_t thread);

typedef struct {
    uint64_t parent;
    uint64_t user;    /* the effective one */
    uint64_t own_pid; /* as it sees itself, inside its namespace */
} procfs_status;

/* False if there is no such process, or it has ended. */
bool procfs_read_status(uint64_t pid, procfs_status *status);
bool procfs_descends_from(uint64_t pid, uint64_t ancestor);

/* The caller frees these two. The runtime is "unknown" if its mappings do not tell. */
char *procfs_command(uint64_t pid);
char *procfs_runtime(uint64_t pid);

/* The path of its executable, which the caller frees. NULL unless the process is this user's and
 * the path leads to the same file from here, so that running it gives nobody new rights. */
char *procfs_own_program(uint64_t pid);

bool procfs_runs_dotnet(uint64_t pid);

/* `thread` is the id that the process knows. NULL if there is none; the caller frees it. */
char *procfs_thread_name(uint64_t pid, uint64_t thread);

bool procfs_environment_mentions(uint64_t pid, const char *text);

/* An id that processes with the same sockets share, or 0. */
uint64_t procfs_network(uint64_t pid);
bool procfs_holds_socket(uint64_t pid, uint64_t inode);

/* Calls back for each listening Unix socket with a path in the process's network namespace. */
void procfs_visit_listeners(uint64_t pid,
                            void (*visit)(void *user, uint64_t inode, const char *path),
                            void *user);

#endif
