/* One-line messages on standard error. Whatever they quote is made safe for a terminal. */
#ifndef SERVER_CLI_MESSAGES_H
#define SERVER_CLI_MESSAGES_H

/* "blockpipe: ...". Gives the exit status for a failure. */
int cli_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* "blockpipe: warning: ..." */
void cli_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The text alone. */
void cli_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* On a terminal, a line that the next status or message replaces; elsewhere nothing. */
void cli_status(const char *format, ...) __attribute__((format(printf, 1, 2)));
void cli_clear_status(void);

#endif
