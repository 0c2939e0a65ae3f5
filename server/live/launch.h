/* Starts a command, and looks after its descendants. */
#ifndef SERVER_LIVE_LAUNCH_H
#define SERVER_LIVE_LAUNCH_H

#include "server/live/environment.h"
#include "server/support/signal_set.h"

typedef struct {
    char **command;
    const live_environment *variables;
    const int *streams; /* its standard input, output and error; -1 is /dev/null */
    bool own_session;   /* so that the terminal sends it no signals */
    uv_exit_cb on_exit;
} live_launch_options;

/* The handle must be closed whatever the result. */
int live_launch(uv_loop_t *loop, uv_process_t *process, const live_launch_options *options,
                bp_error *error);

/* Replaces this process with the command, so it returns only a failure. */
int live_become(char **command, const live_environment *variables, bp_error *error);

/* The command's orphans become our children. This reaps those that have ended, leaving the command
 * itself to libuv, and says whether any child is left. */
bool live_reap_orphans(const uv_process_t *process);

/* Signals a launched process and its descendants, since a wrapper script passes nothing on. */
void live_signal_tree(const uv_process_t *process, int signal_number);

/* Stands in for the terminal towards a command that was launched in a session of its own: Ctrl+Z,
 * Ctrl+\ and a change of size reach it as if it were in our job. Ctrl+C is left to the caller. */
typedef struct {
    pid_t group; /* 0 unless started */
    signal_set signals;
} live_relay;

void live_relay_start(live_relay *relay, uv_loop_t *loop, pid_t group);

/* Whether a Ctrl+C would reach this process, and so its children too. */
bool live_is_in_foreground(void);

#endif
