/* Runs a recorder for a command: shows its progress and messages, and stops it on Ctrl+C, SIGTERM
 * or Enter. It runs libuv's default loop, on which the caller may have handles of its own. */
#ifndef SERVER_CLI_COLLECTION_H
#define SERVER_CLI_COLLECTION_H

#include "server/cli/target_options.h"

/* Zero is the default of every member. */
typedef struct {
    const live_sink *sinks[LIVE_MAX_SINKS];
    bool shows_no_progress;
    bool is_quiet;      /* say nothing of starts and ends, and leave standard input alone */
    bool owns_terminal; /* say only what cannot wait, and keep the terminal from a command */
    bool owns_output;   /* send a command's standard output to standard error */
    void (*on_begin)(void *user, const live_recording *recording); /* its trace is flowing */
    void (*on_end)(void *user, const live_recording *recording);
    void (*on_message)(void *user); /* an owner of the terminal must now give it back */
    void *user;

    /* Set by the run. */
    live_recorder *running;
    char notice[256]; /* the latest from a provider, for an owner of the terminal to show */
    bool failed;      /* the recording itself, whatever a launched command's status */
} cli_collector;

/* Gives the status to exit with: a launched command's, unless the recording failed. */
int cli_collect(const cli_target *target, cli_collector *collector);

#endif
