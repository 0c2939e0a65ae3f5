/* The options that name a live process and say what to record of it. */
#ifndef SERVER_CLI_TARGET_OPTIONS_H
#define SERVER_CLI_TARGET_OPTIONS_H

#include "server/cli/command.h"
#include "server/cli/guard_options.h"
#include "server/live/recorder.h"

/* Start from zero. */
typedef struct {
    /* Whole after cli_check_target(), but for the sinks and handlers. It points into this. */
    live_recorder_options recorder;
    bool keep_tty;

    /* As parsed. */
    cli_guard guard;
    cli_counts pids;
    int counts;
    int clock;
    cli_texts filters;
    cli_texts providers;
    uint64_t buffer_megabytes;
} cli_target;

/* Declares TARGET, --children, --inject, --keep-tty and the guard's options. The command must set
 * `launches`. */
void cli_add_processes(cli_parser *parser, cli_target *target);

/* The same, and the options that say what to record and for how long. */
void cli_add_target(cli_parser *parser, cli_target *target);

/* These come after cli_parse(). No target is wrong usage to the check. */
bool cli_target_is_given(const cli_parser *parser, const cli_target *target);
void cli_check_target(const cli_parser *parser, cli_target *target);

#endif
