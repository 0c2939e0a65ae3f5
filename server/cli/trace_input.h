/* What the commands that read traces share: their options, opening with progress, and outputs.
 * Whatever fails here gives up. */
#ifndef SERVER_CLI_TRACE_INPUT_H
#define SERVER_CLI_TRACE_INPUT_H

#include "server/cli/command.h"
#include "server/profile/trace_file.h"
#include "server/support/output_file.h"
#include "server/support/source.h"

/* Declares --measure. */
void cli_add_measure(cli_parser *parser, measure_id *measure);

/* Declares that, and the options that narrow a trace. */
void cli_add_selection(cli_parser *parser, profile_selection *selection);

/* Declares --idle. */
void cli_add_idle(cli_parser *parser, bool *shows_idle);

/* Each check comes after cli_parse(). The second is for operands that are several traces. */
void cli_check_selection(const cli_parser *parser, const profile_selection *selection);
void cli_check_traces(const cli_parser *parser);

typedef struct {
    cli_texts maps;
    source_paths paths; /* whole after cli_check_sources() */
} cli_sources;

/* Declares --source-root and --path-map. */
void cli_add_sources(cli_parser *parser, cli_sources *sources);
void cli_check_sources(const cli_parser *parser, cli_sources *sources);

/* Opens an output that is none of the operands, or gives NULL for no path. */
output_file *cli_open_output(const cli_parser *parser, const char *path);
void cli_commit_output(output_file *output);

/* Opens a trace, with progress on a terminal, and warns of a cut end, lost events, the provider's
 * notice and a selection that matches nothing. `selection` may be NULL; `replay` is as in
 * trace_file_options. */
trace_file *cli_open_trace(const char *path, const profile_selection *selection, bool replay);

/* The same for two. If only one has an incidental measure, the other has none of it. */
void cli_open_compared_traces(const char *const paths[2], const profile_selection *selection,
                              trace_file *files[2]);

#endif
