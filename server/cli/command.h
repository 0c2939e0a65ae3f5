/* What a command is, and how it reads its command line.
 *
 *     static int run(cli_parser *parser)
 *     {
 *         bool json = false;
 *         cli_add(parser, (cli_option){"json", .flag = &json, .help = "print JSON"});
 *         if (!cli_parse(parser, 1, 1))
 *             return CLI_SUCCESS;
 *         ... parser->operands.items[0] ...
 *     }
 *
 * Before cli_parse() a command only declares options: help, the manual page and shell completion
 * are all made by running it that far. */
#ifndef SERVER_CLI_COMMAND_H
#define SERVER_CLI_COMMAND_H

#include <stdint.h>

#include "base/array.h"
#include "server/cli/messages.h"

typedef BP_ARRAY(const char *) cli_texts;
typedef BP_ARRAY(uint64_t) cli_counts;

/* Exactly one of the pointers is set; it says how the value is read, and where it goes. What it
 * points to is left alone unless the option is given. */
typedef struct {
    const char *name; /* without dashes */
    char letter;
    const char *value_name; /* "FILE"; only a flag has none */
    const char *help;

    bool *flag;
    const char **text;
    cli_texts *texts; /* may be repeated; the parser owns the list, so add nothing to it */
    uint64_t *count;
    cli_counts *counts; /* repeated, as `texts` is */
    uint64_t *duration_ns;
    uint64_t *size_bytes;
    double *decimal;
    int *choice; /* an index into `choices`, which match in any case */

    const char *const *choices; /* ends with NULL */
    uint64_t least;             /* limits for numbers of any kind; `most` 0 sets none */
    uint64_t most;
} cli_option;

typedef struct cli_parser cli_parser;

typedef struct {
    const char *name;
    const char *summary;     /* a few words, for the list of commands */
    const char *usage;       /* what follows the name */
    const char *description; /* lines of at most 80 columns */
    const char *examples;    /* one command a line */
    bool launches;           /* what follows `--` is a command to start, not operands */
    int (*run)(cli_parser *parser);
} cli_command;

struct cli_parser {
    const cli_command *command;
    char **arguments; /* those after the command's name; ends with NULL */
    BP_ARRAY(cli_option) options;
    BP_ARRAY(void *) owned; /* the lists of repeated options */
    /* If set, cli_parse() calls this in place of parsing. */
    void (*describe)(const cli_parser *parser);

    cli_texts operands;
    char **launch; /* what follows `--` if the command launches, or NULL */
};

void cli_add(cli_parser *parser, cli_option option);

/* False if the command is only to be described. */
bool cli_parse(cli_parser *parser, size_t least_operands, size_t most_operands);

/* Reports wrong usage in one line, and gives up. */
_Noreturn void cli_wrong_usage(const cli_parser *parser, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Runs a command, or with `describe` only shows that function its options. Gives the status. */
int cli_run(const cli_command *command, char **arguments,
            void (*describe)(const cli_parser *parser));

#endif
