/* The interface by which CPython 3.14 and later run a script for another process (PEP 768). */
#ifndef SERVER_LIVE_PYTHON_DEBUGGING_H
#define SERVER_LIVE_PYTHON_DEBUGGING_H

#include <stdint.h>
#include <sys/types.h>

#include "base/array.h"

typedef struct {
    pid_t pid;
    unsigned minor_version; /* 0 if it is too old to say */
    bool is_free_threaded;
    bool is_enabled;
    uint64_t threads; /* the address of the main interpreter's list */
    /* Offsets in a thread's state. */
    uint64_t native_id;
    uint64_t eval_breaker;
    uint64_t pending_call;
    uint64_t script_path;
} python_debugging;

/* Gives 0, -ENOTSOCK if the process is no Python, -ENOTSUP if that has no such interface, or why
 * its memory cannot be read. */
int python_debugging_find(python_debugging *python, pid_t pid);

enum { PYTHON_SCRIPT_PATH_BYTES = 512 };

/* The process must be paused for these. A thread runs the script when it next runs Python code. */
void python_debugging_ask(const python_debugging *python, const char *script);

/* Withdraws the requests, and gives how many threads had taken theirs up. */
size_t python_debugging_withdraw(const python_debugging *python, const char *script);

/* Calls `visit` with the system's id of each thread that Python knows. */
void python_debugging_visit(const python_debugging *python, void (*visit)(pid_t thread));

#endif
