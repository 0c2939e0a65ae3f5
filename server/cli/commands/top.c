#include <errno.h>
#include <inttypes.h>

#include "server/cli/collection.h"
#include "server/cli/trace_input.h"
#include "server/live/profiles.h"
#include "server/support/format.h"
#include "server/support/units.h"
#include "server/top/terminal.h"
#include "server/top/view.h"

#define FIRST_REFRESH_NS (400 * NS_PER_MS)

typedef struct {
    cli_collector collector;
    live_profiles profiles;
    live_sink sink;
    top_terminal terminal;
    top_table table;
    top_view view;
    char *first_process;
    bp_buffer title;
    uint64_t refresh_ns;
    uint64_t row_count;
    uint64_t interval_start_ns;
    bool has_measure;
} top_job;

static int print(bp_buffer *text, bp_error *error)
{
    fwrite(text->bytes, 1, text->size, stdout);
    bp_buffer_fini(text);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return 0;
    clearerr(stdout);
    return bp_fail(error, -errno, "cannot write to standard output: %s", strerror(errno));
}

static void repaint(void *user)
{
    top_job *job = user;
    size_t columns = 0;
    size_t lines = 0;
    if (!top_terminal_size(&columns, &lines))
        return;
    bp_buffer screen = {0};
    top_view_put_screen(&job->view, &job->table, columns, lines, &screen);
    print(&screen, NULL);
}

static void release_terminal(void *user)
{
    top_terminal_close(&((top_job *)user)->terminal);
}

/* A pause lets the interval grow, so that the figures stand still. */
static void choose_period(top_job *job)
{
    job->sink.period_ns = job->view.paused ? UINT64_MAX : job->refresh_ns;
    if (job->collector.owns_terminal && job->table.rows.count == 0 && !job->view.paused &&
        job->refresh_ns > FIRST_REFRESH_NS)
        job->sink.period_ns = FIRST_REFRESH_NS;
}

static void on_keys(void *user, const char *keys, size_t size)
{
    top_job *job = user;
    if (top_view_press(&job->view, keys, size)) {
        choose_period(job);
        repaint(job);
    } else {
        release_terminal(job);
        live_recorder_stop(job->collector.running);
    }
}

static void set_title(top_job *job)
{
    size_t count = live_recorder_progress(job->collector.running).running;
    bp_buffer_clear(&job->title);
    if (count > 1)
        bp_buffer_printf(&job->title, "%zu processes, first ", count);
    bp_buffer_put_text(&job->title, job->first_process);
    job->view.title = bp_buffer_text(&job->title);
    job->view.notice = job->collector.notice[0] ? job->collector.notice : NULL;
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
    job->interval_start_ns = uv_hrtime();
    if (job->collector.owns_terminal)
        top_terminal_open(&job->terminal, uv_default_loop());
}

static int print_lines(top_job *job, bp_error *error)
{
    bp_buffer text = {0};
    top_view_put_lines(&job->view, &job->table, job->row_count, &text);
    bp_buffer_put_text(&text, job->view.span == TOP_LATEST ? "\n" : "");
    int status = print(&text, error);
    if (status != -EPIPE)
        return status;
    live_recorder_stop(job->collector.running); /* the reader has left, as `head` does */
    return 0;
}

/* The sums stay on the screen, also of a program that ended before the first refresh. */
static int on_interval(void *user, const live_trace *trace, const profile *interval,
                       bp_error *error)
{
    top_job *job = user;
    live_progress progress = live_recorder_progress(job->collector.running);
    uint64_t now_ns = uv_hrtime();
    top_table_add(&job->table, interval, now_ns - job->interval_start_ns, progress.counted_ns);
    job->has_measure |= interval->measures[interval->measure].recorded;
    job->interval_start_ns = now_ns;
    choose_period(job);
    if (progress.failed || (job->view.paused && !trace->is_last))
        return 0;
    set_title(job);
    if (trace->is_last) {
        release_terminal(job);
        job->view.span = TOP_SINCE_START;
    }
    if (trace->is_last || !job->collector.owns_terminal)
        return print_lines(job, error);
    repaint(job);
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
                      .on_message = release_terminal,
                      .user = &job},
        .profiles = {.selection.folds_idle = true, .on_profile = on_interval, .user = &job},
        .terminal = {.on_keys = on_keys, .on_repaint = repaint, .user = &job},
        .refresh_ns = NS_PER_SECOND,
        .row_count = 15};
    cli_add_target(parser, &target);
    cli_add_measure(parser, &job.profiles.selection.measure);
    cli_add(parser, (cli_option){"process", 0, "PID|GLOB", "show only these of several processes",
                                 .text = &job.profiles.selection.process});
    cli_add(parser, (cli_option){"sort", 0, "ORDER", "self (default), total, calls or name",
                                 .choice = &order, .choices = orders});
    cli_add(parser, (cli_option){"refresh", 0, "TIME", "time between tables (default: 1s)",
                                 .duration_ns = &job.refresh_ns, .least = 100 * NS_PER_MS});
    cli_add(parser, (cli_option){"top", 0, "N", "rows in a table of plain lines (default: 15)",
                                 .count = &job.row_count, .least = 1});
    if (!cli_parse(parser, 0, 0))
        return CLI_SUCCESS;
    cli_check_target(parser, &target);
    const measure_row *measure = &measure_table[job.profiles.selection.measure];
    target.recorder.session.memory |= measure->is_memory;
    job.view.order = (top_order)order;
    job.collector.owns_terminal = top_terminal_is_available();
    job.sink = live_profiles_sink(&job.profiles, job.refresh_ns);
    choose_period(&job);
    int status = cli_collect(&target, &job.collector);
    if (status == CLI_SUCCESS && !job.has_measure && job.profiles.selection.measure != MEASURE_TIME)
        status = cli_fail("there is no record of %s, so the zeros mean nothing; %s", measure->title,
                          measure->is_memory ? "this runtime gave none" : measure->advice);
    top_table_fini(&job.table);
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
