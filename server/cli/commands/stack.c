#include "server/cli/collection.h"
#include "server/live/profiles.h"
#include "server/report/moment.h"

/* Long enough for a host that samples many threads or tasks less often. */
#define LOOK_NS (100 * NS_PER_MS)

static int open_trace(void *user, live_trace *trace, bp_error *error)
{
    (void)user, (void)error;
    trace->state = profile_store_create(true);
    return 0;
}

static int close_trace(void *moments, live_trace *trace, bp_error *error)
{
    const live_identity *process = trace->process;
    profile_store_end(trace->state, NULL);
    int status =
        moments_add(moments, process->pid, process->runtime, process->command, trace->state, error);
    profile_store_destroy(trace->state);
    return status;
}

static int look(cli_target *target, bool json)
{
    live_recorder_options *options = &target->recorder;
    options->duration_ns = LOOK_NS;
    live_choose_counts(&options->session, PROFILE_COUNTS_NONE);
    options->session.is_brief = true;
    if (options->grouping == LIVE_ALL_JOINTLY)
        options->grouping = LIVE_EACH_PROCESS;
    report_moments all = {0};
    live_sink sink = {open_trace, live_write_to_store, close_trace, .user = &all};
    cli_collector collector = {
        .sinks = {&sink}, .shows_no_progress = true, .is_quiet = true, .owns_output = json};
    int status = cli_collect(target, &collector);
    if (all.count > 0)
        moments_write(stdout, &all, json);
    moments_fini(&all);
    return status;
}

static int run(cli_parser *parser)
{
    cli_target target = {0};
    bool json = false;
    cli_add_processes(parser, &target);
    cli_add(parser, (cli_option){"json", .flag = &json, .help = "print JSON"});
    if (!cli_parse(parser, 0, 0))
        return CLI_SUCCESS;
    cli_check_target(parser, &target);
    if (parser->launch)
        cli_wrong_usage(parser, "a command has no stack until it runs; start it with "
                                "'blockpipe run', and give its pid with -p");
    return look(&target, json);
}

const cli_command stack_command = {
    .name = "stack",
    .summary = "print every thread's and task's stack, now",
    .usage = "TARGET [--json]",
    .description = "Shows where a process is, innermost frame first, also if it hangs. It goes on\n"
                   "running. TARGET is -p PID, --name NAME, --socket PATH or --listen ADDRESS.",
    .examples = "blockpipe stack -p 1234\n"
                "blockpipe stack --inject -p 1234\n"
                "blockpipe stack --children --name gunicorn --json",
    .launches = true,
    .run = run,
};
