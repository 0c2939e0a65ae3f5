/* The text of --help. */
#ifndef SERVER_CLI_HELP_H
#define SERVER_CLI_HELP_H

#include "base/buffer.h"
#include "server/cli/command.h"

/* `commands` ends with NULL. */
void help_print_overview(const cli_command *const *commands);
void help_print_command(const cli_parser *parser);

/* Appends the option as it is typed: "-o, --output FILE". */
void help_put_option(bp_buffer *text, const cli_option *option);

#endif
