/* The text of --help, and in manual.c the manual page and the shell completions. All are made from
 * the commands' own declarations, and go to standard output. */
#ifndef SERVER_CLI_HELP_H
#define SERVER_CLI_HELP_H

#include "server/cli/command.h"
#include "server/support/units.h"

/* `commands` ends with NULL. */
void help_print_overview(const cli_command *const *commands);
void help_print_command(const cli_parser *parser);
void manual_print_page(const cli_command *const *commands);
void manual_print_bash_completion(const cli_command *const *commands);
void manual_print_fish_completion(const cli_command *const *commands);

/* The option as it is typed: "-o, --output FILE". */
units_text help_option_text(const cli_option *option);

#endif
