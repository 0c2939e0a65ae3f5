#include <errno.h>
#include <inttypes.h>

#include "server/cli/collection.h"
#include "server/cli/trace_input.h"
#include "server/live/profiles.h"
#include "server/support/format.h"
#include "server/support/units.h"
#include "server/top/screen.h"

typedef struct {
    cli_collector collector;
    live_profiles profiles;
    live_sink sink;
    top_screen screen;
    char *first_process;
    bp_buffer title;
    bool has_measure;
} top_job;

static void on_message(void *user)
{
    top_screen_release(&((top_job *)user)->screen);
}

static void on_keys(void *user, bool quits)
{
    top_job *job = user;
    job->sink.period_ns = top_screen_period_ns(&job->screen);
    if (quits)
        live_recorder_stop(job->collector.running);
}

static void set_title(top_job *job)
{
    size_t count = live_recorder_progress(job->collector.running).running;
    bp_buffer_clear(&job->title);
    if (count > 1)
        bp_buffer_printf(&job->title, "%zu processes, first ", count);
    bp_buffer_put_text(&job->title, job->first_process);
    job->screen.view.title = bp_buffer_text(&job->title);
    job->screen.view.notice = job->collector.notice[0] ? job->collector.notice : NULL;
}

static void on_begin(void *user, const live_recording *recording)
{
    const live_identity *process = recording->process;
    top_job *job = user;
    if (job->first_process)
        return;
    job->first_process =
        format_text("%" PRIu64 "  %s  %s", process->pid, process->runtime, process->command);
    set_title(job);
    top_screen_open(&job->screen, uv_default_loop());
}

static int on_interval(void *user, const live_trace *trace, const profile *interval,
                       bp_error *error)
{
    top_job *job = user;
    live_progress progress = live_recorder_progress(job->collector.running);
    top_screen_add(&job->screen, interval, progress.counted_ns);
    job->has_measure |= interval->measures[interval->measure].recorded;
    job->sink.period_ns = top_screen_period_ns(&job->screen);
    if (progress.failed || (job->screen.view.paused && !trace->is_last))
        return 0;
    set_title(job);
    int status = top_screen_show(&job->screen, trace->is_last, error);
    if (status != -EPIPE)
        return status;
    live_recorder_stop(job->collector.running); /* the reader has left, as `head` does */
    return 0;
}

static int run(cli_parser *parser)
{
    static const char *const orders[] = {"self", "total", "calls", "name", NULL};
    int order = TOP_BY_SELF;
    cli_target target = {0};
    top_job job = {
        .collector = {.shows_no_progress = true,
                      .sinks = {&job.sink},
                      .on_begin = on_begin,
                      .on_message = on_message,
                      .user = &job},
        .profiles = {.selection.folds_idle = true, .on_profile = on_interval, .user = &job},
        .screen = {.refresh_ns = NS_PER_SECOND, .row_count = 15, .on_keys = on_keys, .user = &job}};
    cli_add_target(parser, &target);
    cli_add_measure(parser, &job.profiles.selection.measure);
    cli_add(parser, (cli_option){"process", 0, "PID|GLOB", "show only these of several processes",
                                 .text = &job.profiles.selection.process});
    cli_add(parser, (cli_option){"sort", 0, "ORDER", "self (default), total, calls or name",
                                 .choice = &order, .choices = orders});
    cli_add(parser, (cli_option){"refresh", 0, "TIME", "time between tables (default: 1s)",
                                 .duration_ns = &job.screen.refresh_ns, .least = 100 * NS_PER_MS});
    cli_add(parser, (cli_option){"top", 0, "N", "rows in a table of plain lines (default: 15)",
                                 .count = &job.screen.row_count, .least = 1});
    if (!cli_parse(parser, 0, 0))
        return CLI_SUCCESS;
    cli_check_target(parser, &target);
    const measure_row *measure = &measure_table[job.profiles.selection.measure];
    target.recorder.session.memory |= measure->is_memory;
    job.screen.view.order = (top_order)order;
    job.collector.owns_terminal = job.screen.is_full = top_terminal_is_available();
    job.sink = live_profiles_sink(&job.profiles, top_screen_period_ns(&job.screen));
    int status = cli_collect(&target, &job.collector);
    if (status == CLI_SUCCESS && !job.has_measure && job.profiles.selection.measure != MEASURE_TIME)
        status = cli_fail("there is no record of %s, so the zeros mean nothing; %s", measure->title,
                          measure->is_memory ? "this runtime gave none" : measure->advice);
    top_screen_fini(&job.screen);
    bp_buffer_fini(&job.title);
    bp_free(NULL, job.first_process);
    return status;
}

const cli_command top_command = {
    .name = "top",
    .summary = "watch a process's hottest functions live",
    .usage = "TARGET [OPTION]...",
    .description = "Shows self time, total time and calls a second of each function. TARGET is\n"
                   "-p PID, --name NAME, --socket PATH, --listen ADDRESS or -- COMMAND [ARG]...\n"
                   "\n"
                   "Keys: s, t, c and n sort, / filters, p pauses, a switches between the last\n"
                   "interval and all the time, w hides waiting, the arrows scroll and q quits.\n"
                   "Off a terminal it prints a table of plain lines for each interval.",
    .examples = "blockpipe top -p 1234\n"
                "blockpipe top --name server --sort calls --duration 10s > top.txt",
    .launches = true,
    .run = run,
};
