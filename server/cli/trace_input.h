/* What the commands that read traces share: their options, and opening with progress. */
#ifndef SERVER_CLI_TRACE_INPUT_H
#define SERVER_CLI_TRACE_INPUT_H

#include "server/cli/command.h"
#include "server/profile/trace_file.h"
#include "server/support/source.h"

/* Declares --measure. */
void cli_add_measure(cli_parser *parser, measure_id *measure);

/* Declares that, and the options that narrow a trace. */
void cli_add_selection(cli_parser *parser, profile_selection *selection);

/* Declares --idle. */
void cli_add_idle(cli_parser *parser, bool *shows_idle);

/* After cli_parse(). False after reporting wrong usage, with the parser's status set. */
bool cli_check_selection(cli_parser *parser, const profile_selection *selection);

/* Likewise, for a command whose operands are several traces. */
bool cli_check_traces(cli_parser *parser);

typedef struct {
    cli_texts maps;
    source_paths paths; /* whole after cli_check_sources() */
} cli_sources;

/* Declares --source-root and --path-map. */
void cli_add_sources(cli_parser *parser, cli_sources *sources);

/* After cli_parse(). False after reporting wrong usage, with the parser's status set. */
bool cli_check_sources(cli_parser *parser, cli_sources *sources);

/* A message_handler that warns on standard error, after what was printed so far. */
void cli_show_warning(void *user, const char *message);

/* Opens a trace, with progress on a terminal, and warns of a cut end, lost events, the provider's
 * notice and a selection that matches nothing. NULL after reporting a failure. `selection` may be
 * NULL; `replay` is as in trace_file_options. */
trace_file *cli_open_trace(const char *path, const profile_selection *selection, bool replay);

/* The same for two. If only one has an incidental measure, the other has none of it. False after
 * reporting a failure; close both files either way. */
bool cli_open_compared_traces(const char *const paths[2], const profile_selection *selection,
                              trace_file *files[2]);

#endif
