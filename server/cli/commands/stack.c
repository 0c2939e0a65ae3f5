#include <inttypes.h>

#include "server/cli/collection.h"
#include "server/live/profiles.h"
#include "server/report/moment.h"
#include "server/support/table.h"

/* Long enough for a host that samples many threads or tasks less often. */
#define LOOK_NS (100 * NS_PER_MS)

typedef struct {
    uint64_t pid;
    char *runtime;
    char *command;
    report_moment moment;
} seen_process;

typedef BP_ARRAY(seen_process) seen_processes;

static int open_trace(void *user, live_trace *trace, bp_error *error)
{
    (void)user, (void)error;
    trace->state = profile_store_create(true);
    return 0;
}

static int close_trace(void *user, live_trace *trace, bp_error *error)
{
    seen_process *seen = bp_array_push((seen_processes *)user);
    seen->pid = trace->process->pid;
    seen->runtime = bp_copy_string(NULL, trace->process->runtime);
    seen->command = bp_copy_string(NULL, trace->process->command);
    profile_store_end(trace->state, NULL);
    int status = moment_init(&seen->moment, trace->state, error);
    profile_store_destroy(trace->state);
    return status;
}

static void print_text(const seen_processes *all)
{
    for (size_t index = 0; index < all->count; index++) {
        const seen_process *seen = &all->items[index];
        fputs(index > 0 ? "\n" : "", stdout);
        text_printf(stdout, STYLE_PLAIN, "Process %" PRIu64 " (%s): %s", seen->pid, seen->runtime,
                    seen->command);
        puts(seen->moment.stacks.count > 0 ? "" : "\n\nNo thread has a stack.");
        moment_write_text(stdout, &seen->moment);
    }
}

static void print_json(const seen_processes *all)
{
    json_writer json = json_begin_document(stdout);
    json_begin_array(&json, "processes");
    for (size_t index = 0; index < all->count; index++) {
        json_begin_object(&json, NULL);
        json_put_count(&json, "pid", all->items[index].pid);
        json_put_text(&json, "runtime", all->items[index].runtime);
        json_put_text(&json, "command", all->items[index].command);
        moment_put_json(&json, &all->items[index].moment);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_document(&json);
}

static int by_pid(const void *left, const void *right)
{
    return BP_COMPARE(((const seen_process *)left)->pid, ((const seen_process *)right)->pid);
}

static int look(cli_target *target, bool json)
{
    live_recorder_options *options = &target->recorder;
    options->duration_ns = LOOK_NS;
    live_choose_counts(&options->session, PROFILE_COUNTS_NONE);
    options->session.is_brief = true;
    if (options->grouping == LIVE_ALL_JOINTLY)
        options->grouping = LIVE_EACH_PROCESS;
    seen_processes all = {0};
    live_sink sink = {open_trace, live_write_to_store, close_trace, .user = &all};
    cli_collector collector = {
        .sinks = {&sink}, .shows_no_progress = true, .is_quiet = true, .owns_output = json};
    int status = cli_collect(target, &collector);
    bp_array_sort(&all, by_pid);
    if (all.count > 0)
        (json ? print_json : print_text)(&all);
    for (size_t index = 0; index < all.count; index++) {
        bp_free(NULL, all.items[index].runtime);
        bp_free(NULL, all.items[index].command);
        moment_fini(&all.items[index].moment);
    }
    bp_array_fini(&all);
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
