/* Everything that `collect` writes for one process: one file, or a rotating series of them. */
#ifndef SERVER_CLI_TRACE_SERIES_H
#define SERVER_CLI_TRACE_SERIES_H

#include "server/cli/trace_output.h"
#include "server/live/rotation.h"

/* Fill the first group of members and zero the rest. */
typedef struct {
    const cli_output_plan *plan;
    cli_output_label label;
    bool rotates;
    uint64_t keep; /* how many files, the open one included; 0 keeps all */

    cli_output output;
    live_rotation *rotation;
    BP_ARRAY(char *) closed; /* oldest first */
} cli_series;

/* After a failure nothing is left to close. */
int cli_series_open(cli_series *series, bp_error *error);
int cli_series_write(cli_series *series, const void *bytes, size_t size, bp_error *error);

/* Moves on to the next file. Gives -EAGAIN if the trace cannot be cut just now. */
int cli_series_rotate(cli_series *series, bp_error *error);
int cli_series_close(cli_series *series, bp_error *error);

#endif
