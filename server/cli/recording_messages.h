/* What the user is told about a recording, at its start, as it runs and at its end. */
#ifndef SERVER_CLI_RECORDING_MESSAGES_H
#define SERVER_CLI_RECORDING_MESSAGES_H

#include "server/cli/target_options.h"
#include "server/live/target.h"
#include "server/profile/builder.h"

void cli_tell_start(const cli_target *target, const live_identity *process);

/* Zero at first. */
typedef struct {
    bool shares_terminal; /* with a command, whose output would tear a status line */
    uint64_t last_line_ns;
} cli_progress_display;

/* Keeps a status line up to date, or where there can be none prints a plain line now and then. */
void cli_tell_progress(cli_progress_display *display, const profile_progress *total,
                       uint64_t elapsed_ns, size_t process_count);

/* `stopped` means that the recording ended at our request and not with the process. */
void cli_tell_end(const cli_target *target, const live_identity *process, profile_builder *builder,
                  uint64_t elapsed_ns, bool stopped);

#endif
