#include <errno.h>

#include "server/cli/collection.h"
#include "server/cli/messages.h"
#include "server/cli/push_options.h"
#include "server/cli/trace_series.h"
#include "server/support/units.h"

typedef struct {
    cli_target target;
    cli_collector collector;
    cli_output_plan plan;
    cli_push push;
    const char *format;
    uint64_t rotate_ns;
    uint64_t keep;
    bool writes_files;
} collect_job;

typedef struct {
    cli_series series;
    uint64_t rotate_at_ns;
    uint64_t push_at_ns;
} process_job;

static int on_begin(void *user, cli_recording *recording, bp_error *error)
{
    collect_job *job = user;
    process_job *own = bp_allocate(NULL, sizeof *own);
    own->series =
        (cli_series){.plan = &job->plan,
                     .label = cli_output_label_process(&job->plan, recording->process->pid),
                     .rotates = job->rotate_ns != 0,
                     .keep = job->keep};
    own->rotate_at_ns = uv_hrtime() + job->rotate_ns;
    own->push_at_ns = uv_hrtime() + job->push.interval_ns;
    int status = job->writes_files ? cli_series_open(&own->series, error) : 0;
    if (status == 0)
        recording->user = own;
    else
        bp_free(NULL, own);
    return status;
}

static int on_bytes(void *user, cli_recording *recording, const uint8_t *bytes, size_t size,
                    bp_error *error)
{
    const collect_job *job = user;
    process_job *own = recording->user;
    return job->writes_files ? cli_series_write(&own->series, bytes, size, error) : 0;
}

static void push_interval(collect_job *job, const cli_recording *recording)
{
    profile *interval = profile_builder_build(recording->builder);
    cli_push_interval(&job->push, interval);
    profile_destroy(interval);
    profile_builder_start_interval(recording->builder);
}

/* Keeps the rhythm, but does not catch up after a long delay. */
static void advance(uint64_t *due_ns, uint64_t period_ns)
{
    *due_ns += ((uv_hrtime() - *due_ns) / period_ns + 1) * period_ns;
}

static int on_tick(void *user, cli_recording *recording, bp_error *error)
{
    (void)error;
    collect_job *job = user;
    process_job *own = recording->user;
    if (job->push.pusher && uv_hrtime() >= own->push_at_ns) {
        push_interval(job, recording);
        advance(&own->push_at_ns, job->push.interval_ns);
    }
    if (job->rotate_ns != 0 && uv_hrtime() >= own->rotate_at_ns)
        live_session_fetch_names(recording->session);
    return 0;
}

/* A file ends only once it names all that it shows. */
static int on_named(void *user, cli_recording *recording, bp_error *error)
{
    const collect_job *job = user;
    process_job *own = recording->user;
    int status = cli_series_rotate(&own->series, error);
    if (status == 0)
        advance(&own->rotate_at_ns, job->rotate_ns);
    return status == -EAGAIN ? 0 : status;
}

static int on_end(void *user, cli_recording *recording, bp_error *error)
{
    collect_job *job = user;
    process_job *own = recording->user;
    if (job->push.pusher && profile_builder_progress(recording->builder).started)
        push_interval(job, recording);
    int status = cli_series_close(&own->series, error);
    bp_free(NULL, own);
    return status;
}

static void add_options(cli_parser *parser, collect_job *job)
{
    cli_add(parser, (cli_option){"output", 'o', "FILE", "a trace, an export by its suffix, or -",
                                 .text = &job->plan.pattern});
    cli_add(parser, (cli_option){"format", 0, "FORMAT", "nettrace, or a format of 'export'",
                                 .text = &job->format});
    cli_add_target(parser, &job->target);
    cli_add(parser, (cli_option){"all", .flag = &job->collector.every_process,
                                 .help = "record every process that connects, a file each"});
    cli_add(parser, (cli_option){"max-size", 0, "SIZE", "stop once this much has arrived",
                                 .size_bytes = &job->collector.most_bytes, .least = 1});
    cli_add(parser, (cli_option){"rotate", 0, "TIME", "start a new numbered file this often",
                                 .duration_ns = &job->rotate_ns, .least = 250 * NS_PER_MS});
    cli_add(parser, (cli_option){"keep", 0, "N", "delete all but the newest N rotated files",
                                 .count = &job->keep, .least = 1});
    cli_add_push(parser, &job->push);
}

static int check_options(const cli_parser *parser, collect_job *job)
{
    bp_error error;
    bool to_standard_output = job->plan.pattern && strcmp(job->plan.pattern, "-") == 0;
    if (job->keep != 0 && job->rotate_ns == 0)
        return cli_wrong_usage(parser, "--keep needs --rotate");
    if (job->collector.every_process && !job->target.launch && !job->target.listen)
        return cli_wrong_usage(parser, "--all needs --listen or a command to start");
    if (to_standard_output && (job->rotate_ns != 0 || job->collector.every_process))
        return cli_wrong_usage(parser, "--rotate and --all write several files, so -o cannot be -");
    if (cli_output_choose_format(&job->plan, job->format, &error) != 0)
        return cli_wrong_usage(parser, "%s", error.message);
    live_counts *counts = &job->target.session.counts;
    if (job->plan.format && job->plan.format->need != EXPORT_NEEDS_SAMPLES) {
        if (*counts == LIVE_COUNTS_NONE)
            return cli_wrong_usage(parser, "%s needs counts, so --counts cannot be none",
                                   job->plan.format->name);
        if (*counts == LIVE_COUNTS_DEFAULT)
            *counts = LIVE_COUNTS_BLOCKS;
    }
    job->plan.per_process = job->collector.every_process;
    job->collector.owns_output = to_standard_output;
    job->collector.drops_profile = !job->push.options.url;
    job->writes_files =
        !job->push.options.url || job->plan.pattern || job->format || job->rotate_ns != 0;
    if (job->writes_files && cli_output_check(&job->plan, job->target.launch, &error) != 0)
        return cli_fail("%s", error.message);
    return CLI_SUCCESS;
}

static int run(cli_parser *parser)
{
    collect_job job = {.collector = {.on_begin = on_begin,
                                     .on_bytes = on_bytes,
                                     .on_tick = on_tick,
                                     .on_named = on_named,
                                     .on_end = on_end,
                                     .user = &job}};
    add_options(parser, &job);
    if (!cli_parse(parser, 0, 0) || !cli_check_target(parser, &job.target))
        return parser->status;
    parser->status = check_options(parser, &job);
    if (parser->status != CLI_SUCCESS || !cli_start_push(parser, &job.push))
        return parser->status;
    int status = cli_collect(&job.target, &job.collector);
    int push_status = cli_finish_push(&job.push);
    cli_output_plan_fini(&job.plan);
    return status != CLI_SUCCESS ? status : push_status;
}

const cli_command collect_command = {
    .name = "collect",
    .summary = "record a running or launched process",
    .usage = "TARGET [-o FILE] [OPTION]...",
    .description = "Records stack samples and exact counts. TARGET is -p PID, --name NAME,\n"
                   "--socket PATH, --listen ADDRESS or -- COMMAND [ARG]...\n"
                   "\n"
                   "Enter, Ctrl+C, SIGTERM and --duration stop it cleanly; a second Ctrl+C keeps\n"
                   "what has arrived. A launched command keeps its input, output and exit status,\n"
                   "and is sent SIGTERM when --duration is over.",
    .examples = "blockpipe collect -p 1234 --duration 10s -o app.nettrace\n"
                "blockpipe collect -o app.pb.gz -- blockpipe-lua app.lua\n"
                "blockpipe collect --counts blocks -o app.nettrace -- dotnet app.dll\n"
                "blockpipe collect --name server --rotate 5m --keep 12 -o server.nettrace",
    .launches = true,
    .run = run,
};
