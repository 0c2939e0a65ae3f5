#include "server/cli/collection.h"
#include "server/cli/trace_input.h"
#include "server/compare/validation_output.h"
#include "server/live/profiles.h"
#include "server/support/path.h"

enum { FAIL_ON_ANY, FAIL_ON_COLD };

typedef struct {
    bool json;
    int fail_on;
    uint64_t most_rows;
    const char *csv_path;
    cli_sources sources;
    cli_target target;
    output_file *csv;
} validate_job;

static void declare_options(cli_parser *parser, validate_job *job)
{
    cli_add(parser, (cli_option){"csv", .value_name = "OUT", .text = &job->csv_path,
                                 .help = "also write every finding as CSV"});
    cli_add(parser,
            (cli_option){"json", .flag = &job->json, .help = "print every finding as JSON"});
    cli_add(parser, (cli_option){"top", .value_name = "N", .count = &job->most_rows, .least = 1,
                                 .help = "rows in each table (default 50)"});
    static const char *const failures[] = {[FAIL_ON_ANY] = "any", [FAIL_ON_COLD] = "cold", NULL};
    cli_add(parser,
            (cli_option){"fail-on", .value_name = "KIND", .choice = &job->fail_on,
                         .choices = failures,
                         .help = "exit 3 on any finding (default), or only on cold blocks"});
    cli_add_target(parser, &job->target);
    cli_add_sources(parser, &job->sources);
}

static int show_findings(validate_job *job, const validation *checked)
{
    if (job->csv) {
        validation_write_csv(output_file_stream(job->csv), checked);
        cli_commit_output(job->csv);
    }
    FILE *stream = path_is_standard(job->csv_path) ? stderr : stdout;
    if (job->json)
        validation_write_json(stream, checked);
    else
        validation_write_text(stream, checked, job->most_rows);
    bool failed = job->fail_on == FAIL_ON_COLD ? checked->groups[FINDING_COLD].findings.count > 0
                                               : validation_has_findings(checked);
    return failed ? CLI_FINDINGS : CLI_SUCCESS;
}

static int check_run(validate_job *job, const profile *base, const profile *run)
{
    if (run->counts == PROFILE_COUNTS_NONE)
        cli_give_up(cli_fail("the run has no counts; record it with --counts blocks"));
    if (base->counts == PROFILE_COUNTS_CALLS || run->counts == PROFILE_COUNTS_CALLS)
        cli_warn("the %s counts only calls, so only functions that never ran can be found",
                 base->counts == PROFILE_COUNTS_CALLS ? "base" : "run");
    pairing pairs;
    validation checked;
    pairing_init(&pairs, base, run, &job->sources.paths);
    validation_init(&checked, &pairs);
    if (checked.executions == 0)
        cli_warn("no counted code ran, so nothing was checked");
    int status = show_findings(job, &checked);
    validation_fini(&checked);
    pairing_fini(&pairs);
    return status;
}

static int check_file(validate_job *job, const profile *base, const char *path)
{
    trace_file *run = cli_open_trace(path, NULL, false);
    int status = check_run(job, base, trace_file_profile(run));
    trace_file_close(run);
    return status;
}

/* Without findings, a launched command's own failure must still show in the status. */
static int check_target(validate_job *job, const profile *base)
{
    if (!job->target.recorder.session.has_counts)
        live_choose_counts(&job->target.recorder.session, PROFILE_COUNTS_BLOCKS);
    live_profiles run = {0};
    live_sink sink = live_profiles_sink(&run, 0);
    cli_collector collector = {.sinks = {&sink}, .owns_output = job->json};
    int command_status = cli_collect(&job->target, &collector);
    if (collector.failed || !run.kept)
        cli_give_up(command_status != CLI_SUCCESS ? command_status : CLI_FAILURE);
    int status = check_run(job, base, run.kept);
    profile_destroy(run.kept);
    return status != CLI_SUCCESS ? status : command_status;
}

static int check_base(validate_job *job, const cli_texts *paths)
{
    trace_file *file = cli_open_trace(paths->items[0], NULL, false);
    const profile *base = trace_file_profile(file);
    if (base->counts == PROFILE_COUNTS_NONE)
        cli_give_up(cli_fail("%s has no counts; record it with --counts blocks", paths->items[0]));
    if (base->counts_missing)
        cli_give_up(
            cli_fail("%s is cut before its first counts; record it again", paths->items[0]));
    int status =
        paths->count > 1 ? check_file(job, base, paths->items[1]) : check_target(job, base);
    trace_file_close(file);
    return status;
}

static int run(cli_parser *parser)
{
    validate_job job = {.most_rows = 50};
    declare_options(parser, &job);
    if (!cli_parse(parser, 1, 2))
        return CLI_SUCCESS;
    cli_check_traces(parser);
    cli_check_sources(parser, &job.sources);
    bool live = cli_target_is_given(parser, &job.target);
    if (live == (parser->operands.count > 1))
        cli_wrong_usage(parser, "after BASE give either a trace or a target, such as -p PID");
    if (live)
        cli_check_target(parser, &job.target);
    job.csv = cli_open_output(parser, job.csv_path);
    return check_base(&job, &parser->operands);
}

const cli_command validate_command = {
    .name = "validate",
    .summary = "find code that runs although a profile says it never does",
    .usage = "BASE (FILE | TARGET)",
    .description =
        "Lists the blocks that never ran in BASE but did in a trace, a live process or a\n"
        "launched command, hottest first. Functions that ran and that BASE lacks, or whose\n"
        "code has changed, are listed apart. Any of the three makes the exit status 3,\n"
        "or with --fail-on cold only the first.",
    .examples = "blockpipe validate training.nettrace production.nettrace --csv cold.csv\n"
                "blockpipe validate training.nettrace -p 4242 --duration 1m\n"
                "blockpipe validate training.nettrace -- blockpipe-lua app.lua",
    .launches = true,
    .run = run,
};
