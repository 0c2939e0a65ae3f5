/* Finds the local processes that can be attached to, whatever their TMPDIR or namespaces. It only
 * reads /proc and connects to nobody. These functions block, and may run on any thread. */
#ifndef SERVER_LIVE_PROCESSES_H
#define SERVER_LIVE_PROCESSES_H

#include <stdint.h>

#include "base/array.h"
#include "base/error.h"
#include "base/map.h"

typedef struct {
    uint64_t pid;
    char *runtime; /* "Lua 5.4.4", ".NET 10.0.1" or "unknown" */
    char *command;
    char *socket_path; /* as reached from this process */
    uint64_t socket;   /* its inode */
} live_process;

typedef BP_ARRAY(live_process) live_processes;

/* Fills an empty list, by rising pid. */
void live_list_processes(live_processes *processes);
void live_processes_fini(live_processes *processes);

/* The error says why there is no such process to attach to. */
int live_find_pid(uint64_t pid, live_process *process, bp_error *error);

/* Fails unless exactly one process matches. With `topmost`, one whose parent matches does not. */
int live_find_name(const char *name, bool topmost, live_process *process, bp_error *error);
void live_process_fini(live_process *process);

/* The listening sockets at one moment, for asking cheaply about many processes. The kernel's lists
 * give every endpoint's path, and never a stale one. Start from zero. */
typedef struct {
    BP_ARRAY(struct listening_socket) sockets;
    bp_map networks_read;
    uint64_t network; /* the one being read */
} live_sockets;

void live_sockets_fini(live_sockets *table);

/* The inode of the process's socket, or 0. */
uint64_t live_sockets_find(live_sockets *table, uint64_t pid);

/* Whether the glob matches a word of the command that is no option: whole, without its folder, or
 * without folder and suffix. */
bool live_command_is_named(const char *command, const char *name);

#endif
