/* One-line messages on standard error, and the ways to end after one. Whatever they quote is made
 * safe for a terminal. */
#ifndef SERVER_CLI_MESSAGES_H
#define SERVER_CLI_MESSAGES_H

#include "base/error.h"

enum { CLI_SUCCESS = 0, CLI_FAILURE = 1, CLI_WRONG_USAGE = 2, CLI_FINDINGS = 3 };

/* "blockpipe: ...". Gives the exit status for a failure. */
int cli_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* "blockpipe: warning: ..." */
void cli_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The text alone. */
void cli_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Two message_handlers. A warning comes after what was printed so far. */
void cli_show_note(const char *message);
void cli_show_warning(const char *message);

/* On a terminal, a line that the next status or message replaces; elsewhere nothing. */
void cli_status(const char *format, ...) __attribute__((format(printf, 1, 2)));
void cli_clear_status(void);

/* Gives the status, or reports that standard output could not be written. */
int cli_flush_output(int status);

/* A command that cannot go on ends the program, and so frees nothing on the way. Outputs that were
 * not committed never appear. Not while a recorder runs. */
_Noreturn void cli_give_up(int status);

/* Reports the error and gives up, if the status is a failure. */
void cli_check(int status, const bp_error *error);

#endif
