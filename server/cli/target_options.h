/* The options that name a live process and say what to record of it. */
#ifndef SERVER_CLI_TARGET_OPTIONS_H
#define SERVER_CLI_TARGET_OPTIONS_H

#include "server/cli/command.h"
#include "server/cli/guard_options.h"
#include "server/live/request.h"

/* Start from zero. */
typedef struct {
    uint64_t pid;
    const char *name;
    const char *socket;
    const char *listen;
    char **launch;
    bool keep_tty;
    uint64_t duration_ns;
    live_options session; /* whole after cli_check_target() */

    /* As parsed. */
    cli_guard guard;
    int counts;
    cli_texts filters;
    cli_texts providers;
    uint64_t buffer_megabytes;
} cli_target;

/* Declares TARGET, --duration, --interval, --counts, --filter, --providers, --buffersize,
 * --keep-tty and the guard's options. The command must set `launches`. */
void cli_add_target(cli_parser *parser, cli_target *target);

/* These come after cli_parse(). The check gives false after reporting wrong usage, such as no
 * target, with the parser's status set. */
bool cli_target_is_given(const cli_parser *parser, const cli_target *target);
bool cli_check_target(cli_parser *parser, cli_target *target);

#endif
