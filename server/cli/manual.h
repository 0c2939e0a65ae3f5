/* The manual page and the shell completions, made from the commands' own declarations. */
#ifndef SERVER_CLI_MANUAL_H
#define SERVER_CLI_MANUAL_H

#include "server/cli/command.h"

/* `commands` ends with NULL. All print to standard output. */
void manual_print_page(const cli_command *const *commands);
void manual_print_bash_completion(const cli_command *const *commands);
void manual_print_fish_completion(const cli_command *const *commands);

#endif
