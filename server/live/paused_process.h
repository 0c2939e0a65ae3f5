/* Holds every thread of another process still, by ptrace, while its memory is changed. */
#ifndef SERVER_LIVE_PAUSED_PROCESS_H
#define SERVER_LIVE_PAUSED_PROCESS_H

#include <stdint.h>
#include <sys/types.h>

#include "base/array.h"

typedef struct {
    pid_t id;
    int signal_number; /* that it was about to get, or 0 */
} paused_thread;

typedef struct {
    pid_t pid;
    BP_ARRAY(paused_thread) threads;
} paused_process;

/* Gives 0, or a negative errno value and leaves it running. */
int paused_process_begin(paused_process *process, pid_t pid);
void paused_process_end(paused_process *process);

/* If the thread is waiting in a system call, makes that fail with EINTR as a signal would. Only on
 * x86-64; elsewhere the pause alone does so for some calls. */
void paused_process_interrupt(pid_t thread);

/* These need the same rights, but no pause. They set errno where they fail. */
bool remote_read(pid_t pid, uint64_t address, void *bytes, size_t size);
bool remote_write(pid_t pid, uint64_t address, const void *bytes, size_t size);

#endif
