/* The ways in which a user asks a long-running command to stop: signals, and the Enter key. */
#ifndef SERVER_CLI_STOP_REQUESTS_H
#define SERVER_CLI_STOP_REQUESTS_H

#include <stdbool.h>

#include "server/support/signal_set.h"

/* Catches SIGINT, SIGTERM and, unless it is ignored, SIGHUP. From then on a closed pipe or a file
 * size limit makes a write fail rather than end the program. */
void cli_catch_stop_signals(signal_set *stop, uv_loop_t *loop,
                            void (*on_signal)(void *user, int signal_number), void *user);

/* Whether a line has arrived on a terminal or a pipe. It never waits. */
bool cli_enter_was_pressed(void);

#endif
