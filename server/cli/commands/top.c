#include <errno.h>
#include <inttypes.h>

#include "server/cli/collection.h"
#include "server/cli/messages.h"
#include "server/support/units.h"
#include "server/top/terminal.h"
#include "server/top/view.h"

#define FIRST_REFRESH_NS (400 * NS_PER_MS)
#define TICK_SLACK_NS (50 * NS_PER_MS)

typedef struct {
    cli_collector collector;
    top_terminal terminal;
    top_table table;
    top_view view;
    bp_buffer title;
    uint64_t refresh_ns;
    uint64_t row_count;
    uint64_t interval_start_ns;
    bool reader_left; /* as `head` does */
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

static void on_keys(void *user, const char *keys, size_t size)
{
    top_job *job = user;
    if (top_view_press(&job->view, keys, size)) {
        repaint(job);
    } else {
        release_terminal(job);
        cli_collection_stop(job->collector.running);
    }
}

static int on_begin(void *user, cli_recording *recording, bp_error *error)
{
    (void)error;
    top_job *job = user;
    const live_identity *process = recording->process;
    bp_buffer_printf(&job->title, "%" PRIu64 "  %s  %s", process->pid, process->runtime,
                     process->command);
    job->view.title = bp_buffer_text(&job->title);
    job->interval_start_ns = uv_hrtime();
    if (job->collector.owns_terminal)
        top_terminal_open(&job->terminal, uv_default_loop());
    return 0;
}

static void take_interval(top_job *job, profile_builder *builder)
{
    uint64_t now_ns = uv_hrtime();
    profile *interval = profile_builder_build(builder);
    top_table_add(&job->table, interval, now_ns - job->interval_start_ns,
                  profile_builder_progress(builder).counted_ns);
    profile_destroy(interval);
    profile_builder_start_interval(builder);
    job->interval_start_ns = now_ns;
}

static int print_lines(top_job *job, bp_error *error)
{
    bp_buffer text = {0};
    top_view_put_lines(&job->view, &job->table, job->row_count, &text);
    bp_buffer_put_text(&text, job->view.span == TOP_LATEST ? "\n" : "");
    int status = print(&text, error);
    job->reader_left |= status == -EPIPE;
    return job->reader_left ? 0 : status;
}

/* A pause lets the interval grow, so that nothing is missing from the sums afterwards. */
static int on_tick(void *user, cli_recording *recording, bp_error *error)
{
    top_job *job = user;
    if (job->reader_left)
        cli_collection_stop(job->collector.running);
    uint64_t due_ns = job->refresh_ns;
    if (job->collector.owns_terminal && job->table.rows.count == 0 && due_ns > FIRST_REFRESH_NS)
        due_ns = FIRST_REFRESH_NS;
    job->view.notice = profile_builder_progress(recording->builder).notice;
    if (job->view.paused || uv_hrtime() - job->interval_start_ns + TICK_SLACK_NS < due_ns)
        return 0;
    take_interval(job, recording->builder);
    if (!job->collector.owns_terminal)
        return print_lines(job, error);
    repaint(job);
    return 0;
}

/* The sums stay on the screen, also of a program that ended before the first refresh. */
static int on_end(void *user, cli_recording *recording, bp_error *error)
{
    top_job *job = user;
    release_terminal(job);
    if (job->collector.failed || !profile_builder_progress(recording->builder).started)
        return 0;
    take_interval(job, recording->builder);
    job->view.span = TOP_SINCE_START;
    return print_lines(job, error);
}

static int run(cli_parser *parser)
{
    static const char *const orders[] = {"self", "total", "calls", "name", NULL};
    int order = TOP_BY_SELF;
    cli_target target = {0};
    top_job job = {.collector = {.shows_no_progress = true,
                                 .on_begin = on_begin,
                                 .on_tick = on_tick,
                                 .on_end = on_end,
                                 .on_message = release_terminal,
                                 .user = &job},
                   .terminal = {.on_keys = on_keys, .on_repaint = repaint, .user = &job},
                   .refresh_ns = NS_PER_SECOND,
                   .row_count = 15};
    cli_add_target(parser, &target);
    cli_add(parser, (cli_option){"sort", 0, "ORDER", "self (default), total, calls or name",
                                 .choice = &order, .choices = orders});
    cli_add(parser, (cli_option){"refresh", 0, "TIME", "time between tables (default: 1s)",
                                 .duration_ns = &job.refresh_ns, .least = 100 * NS_PER_MS});
    cli_add(parser, (cli_option){"top", 0, "N", "rows in a table of plain lines (default: 15)",
                                 .count = &job.row_count, .least = 1});
    if (!cli_parse(parser, 0, 0) || !cli_check_target(parser, &target))
        return parser->status;
    job.view.order = (top_order)order;
    job.collector.owns_terminal = top_terminal_is_available();
    int status = cli_collect(&target, &job.collector);
    top_table_fini(&job.table);
    bp_buffer_fini(&job.title);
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
