/* The options of `collect --push`, and what it tells the user. */
#ifndef SERVER_CLI_PUSH_OPTIONS_H
#define SERVER_CLI_PUSH_OPTIONS_H

#include "server/cli/command.h"
#include "server/live/profiles.h"
#include "server/push/push.h"

typedef struct {
    push_options options; /* its `url` is NULL without --push */
    cli_texts labels;
    uint64_t interval_ns; /* how much time one profile covers */
    pusher *pusher;
} cli_push;

/* Declares --push, --push-interval, --service, --label and --tenant. */
void cli_add_push(cli_parser *parser, cli_push *push);

/* After cli_parse(): starts the sender if --push was given. */
void cli_start_push(const cli_parser *parser, cli_push *push);

/* Queues one interval's profile, and reports trouble with earlier ones. */
live_profile_handler cli_push_interval;

/* Waits a few seconds for what is queued, and reports the totals. Gives the exit status: a failure
 * if there was something to deliver and none of it was. Does nothing without --push. */
int cli_finish_push(cli_push *push);

#endif
