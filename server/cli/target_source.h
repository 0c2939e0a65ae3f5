/* Turns a command line's TARGET into processes: it finds one, listens for them, or launches one. */
#ifndef SERVER_CLI_TARGET_SOURCE_H
#define SERVER_CLI_TARGET_SOURCE_H

#include "server/cli/target_options.h"
#include "server/live/hub.h"
#include "server/live/relay.h"
#include "transport/listener.h"

typedef struct {
    const cli_target *target;
    int child_streams[3]; /* as in live_launch_options */
    bool shields_child;   /* from the terminal's Ctrl+C, which the caller must then pass on */
    /* False declines a process, which is then left to run. It may be called during the start. */
    bool (*on_process)(void *user, live_target *process);
    void (*on_child_exit)(void *user);
    void *user;

    bool child_is_running;
    int child_status; /* as a shell gives it */

    /* Private. */
    live_hub *hub;
    bp_listener *listener;
    uv_process_t child;
    live_relay relay;
    uint64_t child_exit_ms;
} cli_source;

/* Fill the first group of members and zero the rest. */
int cli_source_start(cli_source *source, uv_loop_t *loop, bp_error *error);

/* Also after a failed start. The structure must last until the loop has run again. */
void cli_source_close(cli_source *source);

/* Whether the command has just exited and left processes behind. They may be about to connect.
 * Call this regularly. */
bool cli_source_awaits_orphans(const cli_source *source);

/* Signals the command and its descendants, unless they have the signal from the terminal. */
void cli_source_signal_child(const cli_source *source, int signal_number);

#endif
