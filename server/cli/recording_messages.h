/* What the user is told about a recording, at its start, as it runs and at its end. */
#ifndef SERVER_CLI_RECORDING_MESSAGES_H
#define SERVER_CLI_RECORDING_MESSAGES_H

#include "server/live/recorder.h"

void cli_tell_start(const live_recorder_options *options, const live_identity *process);

/* Zero at first. */
typedef struct {
    bool shares_terminal; /* with a command, whose output would tear a status line */
    uint64_t last_line_ns;
} cli_progress_display;

/* Keeps a status line up to date, or where there can be none prints a plain line now and then. */
void cli_tell_progress(cli_progress_display *display, const live_progress *total);

/* The part of cli_tell_end() that even a quiet command owes. Gives whether it warned. */
bool cli_warn_if_cut(const live_recording *recording);

void cli_tell_end(const live_recorder_options *options, const live_recording *recording);

#endif
