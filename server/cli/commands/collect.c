#include "server/cli/collection.h"
#include "server/cli/push_options.h"
#include "server/live/files.h"
#include "server/support/path.h"
#include "server/support/units.h"

typedef struct {
    cli_target target;
    cli_collector collector;
    live_files files;
    cli_push push;
    const char *format;
    uint64_t rotate_ns;
    bool each_process;
} collect_job;

static bool writes_files(const collect_job *job)
{
    return !job->push.options.url || job->files.pattern || job->format || job->rotate_ns != 0;
}

static void add_options(cli_parser *parser, collect_job *job)
{
    cli_add(parser, (cli_option){"output", 'o', "FILE", "a trace, an export by its suffix, or -",
                                 .text = &job->files.pattern});
    cli_add(parser, (cli_option){"format", 0, "FORMAT", "nettrace, or a format of 'export'",
                                 .text = &job->format});
    cli_add_target(parser, &job->target);
    cli_add(parser, (cli_option){"all", .flag = &job->each_process,
                                 .help = "record every process, to a file each"});
    cli_add(parser, (cli_option){"max-size", 0, "SIZE", "stop once this much has arrived",
                                 .size_bytes = &job->target.recorder.most_bytes, .least = 1});
    cli_add(parser, (cli_option){"rotate", 0, "TIME", "start a new numbered file this often",
                                 .duration_ns = &job->rotate_ns, .least = 250 * NS_PER_MS});
    cli_add(parser, (cli_option){"keep", 0, "N", "delete all but the newest N rotated files",
                                 .count = &job->files.keep, .least = 1});
    cli_add_push(parser, &job->push);
}

/* Has the session record what the export will need. */
static void suit_format(const cli_parser *parser, const export_format *format,
                        live_options *session)
{
    if (format->write_heap)
        cli_wrong_usage(parser, "%s holds a heap snapshot; take one with 'blockpipe heap'",
                        format->name);
    session->memory |= format->need == EXPORT_NEEDS_MEMORY;
    if (format->need == EXPORT_NEEDS_SAMPLES || format->need == EXPORT_NEEDS_MEMORY)
        return;
    if (live_refuses_counts(session))
        cli_wrong_usage(parser, "%s needs counts, so --counts cannot be none", format->name);
    if (!session->has_counts)
        live_choose_counts(session, PROFILE_COUNTS_BLOCKS);
}

static void check_options(const cli_parser *parser, collect_job *job)
{
    bp_error error;
    const live_choice *choice = &job->target.recorder.choice;
    bool to_standard_output = path_is_standard(job->files.pattern);
    if (job->files.keep != 0 && job->rotate_ns == 0)
        cli_wrong_usage(parser, "--keep needs --rotate");
    if (job->each_process && !choice->command && !choice->listen &&
        job->target.recorder.grouping == LIVE_FIRST_PROCESS)
        cli_wrong_usage(parser, "--all needs --listen, --children, several -p or a command");
    if (to_standard_output && (job->rotate_ns != 0 || job->each_process))
        cli_wrong_usage(parser, "--rotate and --all write several files, so -o cannot be -");
    if (live_files_choose_format(&job->files, job->format, &error) != 0)
        cli_wrong_usage(parser, "%s", error.message);
    if (job->files.format)
        suit_format(parser, job->files.format, &job->target.recorder.session);
    if (job->each_process)
        job->target.recorder.grouping = LIVE_EACH_PROCESS;
    job->files.per_process = job->each_process;
    job->collector.owns_output = to_standard_output;
    if (writes_files(job))
        cli_check(live_files_check(&job->files, choice->command, &error), &error);
}

static int run(cli_parser *parser)
{
    collect_job job = {.files = {.on_note = cli_show_note, .on_warning = cli_show_warning}};
    add_options(parser, &job);
    if (!cli_parse(parser, 0, 0))
        return CLI_SUCCESS;
    cli_check_target(parser, &job.target);
    check_options(parser, &job);
    cli_start_push(parser, &job.push);
    live_profiles pushed = {.on_profile = cli_push_interval, .user = &job.push};
    live_sink to_files = live_files_sink(&job.files, job.rotate_ns);
    live_sink to_push = live_profiles_sink(&pushed, job.push.interval_ns);
    const live_sink **sink = job.collector.sinks;
    if (writes_files(&job))
        *sink++ = &to_files;
    if (job.push.pusher)
        *sink = &to_push;
    int status = cli_collect(&job.target, &job.collector);
    if (!job.collector.failed && job.files.format && job.files.format->need == EXPORT_NEEDS_LINES)
        cli_note("Files that never loaded are left out; 'blockpipe coverage -o FILE' has them too");
    int push_status = cli_finish_push(&job.push);
    live_files_fini(&job.files);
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
                "blockpipe collect --inject --children -o web.nettrace -- gunicorn app:app\n"
                "blockpipe collect --counts blocks -o app.nettrace -- dotnet app.dll\n"
                "blockpipe collect --name server --rotate 5m --keep 12 -o server.nettrace",
    .launches = true,
    .run = run,
};
