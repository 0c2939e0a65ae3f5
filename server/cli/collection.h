/* Runs a live collection for a command: finds, awaits or launches the target, shows progress, and
 * stops on Ctrl+C, SIGTERM, Enter or --duration. It reports its own failures.
 * It runs libuv's default loop, on which the caller may have handles of its own. */
#ifndef SERVER_CLI_COLLECTION_H
#define SERVER_CLI_COLLECTION_H

#include "server/cli/target_options.h"
#include "server/live/session.h"
#include "server/profile/builder.h"

typedef struct cli_collection cli_collection;

/* One process's part of a collection. */
typedef struct {
    const live_identity *process;
    live_session *session;
    profile_builder *builder; /* has been fed all bytes so far */
    void *user;               /* the handlers' own */
} cli_recording;

/* Zero is the default of every member. A handler that fails ends the collection with its error. */
typedef struct {
    bool every_process; /* record all that connect, not only the first */
    bool shows_no_progress;
    bool owns_terminal;  /* say nothing, leave standard input alone, and keep it from a child */
    bool owns_output;    /* send a child's standard output to standard error */
    bool drops_profile;  /* nobody will build a profile, so the builder need not grow */
    uint64_t most_bytes; /* stop when this many have arrived */

    int (*on_begin)(void *user, cli_recording *recording, bp_error *error);
    int (*on_bytes)(void *user, cli_recording *recording, const uint8_t *bytes, size_t size,
                    bp_error *error);
    int (*on_tick)(void *user, cli_recording *recording, bp_error *error);  /* ten times a second */
    int (*on_named)(void *user, cli_recording *recording, bp_error *error); /* see session.h */
    /* For each recording that began, however it ended. The recording is freed afterwards. */
    int (*on_end)(void *user, cli_recording *recording, bp_error *error);
    void (*on_message)(void *user); /* an owner of the terminal must now give it back */
    void *user;

    /* Set by the run. */
    cli_collection *running; /* for cli_collection_stop() */
    bool failed;             /* the collection itself, whatever a launched command's status */
} cli_collector;

/* Gives the status to exit with: a launched command's, unless the collection failed. */
int cli_collect(const cli_target *target, cli_collector *collector);

/* Stops as Enter does. */
void cli_collection_stop(cli_collection *collection);

/* Collects from one process and gives its profile, which the caller owns, or NULL after reporting
 * a failure. `status` is as from cli_collect(). */
profile *cli_collect_profile(const cli_target *target, int *status);

#endif
