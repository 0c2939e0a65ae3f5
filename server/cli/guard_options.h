/* The options that say who may reach an HTTP or WebSocket endpoint. */
#ifndef SERVER_CLI_GUARD_OPTIONS_H
#define SERVER_CLI_GUARD_OPTIONS_H

#include "server/cli/command.h"
#include "transport/http_server.h"

#define CLI_MOST_REFUSAL_WARNINGS 16

typedef struct {
    cli_texts origins, hosts;
    const char *token_file;
    char token[BP_HTTP_MAX_TOKEN_BYTES + 1];
    uint64_t warned[CLI_MOST_REFUSAL_WARNINGS];
    size_t warned_count;
    /* Whole after cli_check_guard(), and points into this structure. It warns of each kind of
     * refusal once, since a browser does not show its user the reason. */
    bp_http_options http;
} cli_guard;

/* Declares --allow-origin, --allow-host and --token-file. */
void cli_add_guard(cli_parser *parser, cli_guard *guard);

/* After cli_parse(). */
void cli_check_guard(const cli_parser *parser, cli_guard *guard);

#endif
