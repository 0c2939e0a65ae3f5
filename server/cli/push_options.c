#include "server/cli/push_options.h"

#include <errno.h>
#include <stdlib.h>

#include "server/support/units.h"

#define DEFAULT_INTERVAL_NS (10 * NS_PER_SECOND)
#define FINAL_PATIENCE_NS (5 * NS_PER_SECOND)

void cli_add_push(cli_parser *parser, cli_push *push)
{
    cli_add(parser, (cli_option){"push", .value_name = "URL", .text = &push->options.url,
                                 .help = "send profiles to Grafana Pyroscope at this URL"});
    cli_add(parser,
            (cli_option){"push-interval", .value_name = "TIME", .duration_ns = &push->interval_ns,
                         .least = 100 * NS_PER_MS, .most = 1800 * NS_PER_SECOND,
                         .help = "the time that a pushed profile covers (default 10s)"});
    cli_add(parser, (cli_option){"service", .value_name = "NAME", .text = &push->options.service,
                                 .help = "the service to push as (default: the script's name)"});
    cli_add(parser, (cli_option){"label", .value_name = "KEY=VALUE", .texts = &push->labels,
                                 .help = "a label for pushed profiles"});
    cli_add(parser, (cli_option){"tenant", .value_name = "ID", .text = &push->options.tenant,
                                 .help = "the Pyroscope tenant to push to"});
}

static const char *from_environment(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}

void cli_start_push(const cli_parser *parser, cli_push *push)
{
    push_options *options = &push->options;
    if (!options->url &&
        (push->interval_ns || options->service || push->labels.count || options->tenant))
        cli_wrong_usage(parser, "--push-interval, --service, --label and --tenant need --push");
    if (!options->url)
        return;
    if (!push->interval_ns)
        push->interval_ns = DEFAULT_INTERVAL_NS;
    options->labels = push->labels.items;
    options->label_count = push->labels.count;
    options->login = from_environment("BLOCKPIPE_PUSH_LOGIN");
    options->token = from_environment("BLOCKPIPE_PUSH_TOKEN");
    bp_error error;
    int status = push_create(options, &push->pusher, &error);
    if (status == -EINVAL)
        cli_wrong_usage(parser, "%s", error.message);
    cli_check(status, &error);
}

int cli_push_interval(void *user, const live_trace *trace, const profile *interval, bp_error *error)
{
    (void)trace, (void)error;
    cli_push *push = user;
    bp_error problem;
    if (push_take_problem(push->pusher, &problem))
        cli_warn("%s", problem.message);
    push_profile(push->pusher, interval);
    return 0;
}

int cli_finish_push(cli_push *push)
{
    if (!push->pusher)
        return CLI_SUCCESS;
    push_totals totals = push_finish(push->pusher, FINAL_PATIENCE_NS);
    push->pusher = NULL;
    uint64_t lost = totals.refused + totals.dropped;
    if (lost > 0 && totals.delivered == 0)
        return cli_fail("no profile was delivered: %s", totals.problem.message);
    if (lost > 0)
        cli_warn("%s of %s profiles were not delivered: %s", units_count(lost).text,
                 units_count(lost + totals.delivered).text,
                 totals.problem.message[0] ? totals.problem.message : "Pyroscope was too slow");
    if (totals.delivered > 0)
        cli_note("Pushed %s", units_counted(totals.delivered, "profile").text);
    return CLI_SUCCESS;
}
