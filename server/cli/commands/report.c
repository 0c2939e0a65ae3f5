#include "server/cli/messages.h"
#include "server/cli/trace_input.h"
#include "server/report/report_json.h"
#include "server/report/report_text.h"
#include "server/report/slowest.h"

#define DEFAULT_TOP 20
#define DEFAULT_TOP_IN_FRAME 5

typedef struct {
    bool json;
    uint64_t top;     /* 0 takes the default */
    uint64_t slowest; /* 0 for the ordinary report */
    int order;
    profile_selection selection;
} report_request;

static void print_report(const report_request *request, const profile *source,
                         const slow_frames *frames)
{
    if (request->json) {
        json_writer json = {.stream = stdout};
        json_begin_object(&json, NULL);
        report_put_json(&json, source);
        if (request->slowest)
            slow_frames_put_json(&json, source, frames);
        json_end_object(&json);
        putchar('\n');
        return;
    }
    report_print_summary(stdout, source);
    if (request->slowest)
        slow_frames_print(stdout, source, frames,
                          request->top ? request->top : DEFAULT_TOP_IN_FRAME);
    else
        report_print_tables(stdout, source, request->order,
                            request->top ? request->top : DEFAULT_TOP);
}

static int report(const report_request *request, trace_file *file)
{
    const profile *source = trace_file_profile(file);
    slow_frames frames = {0};
    bp_error error;
    int status = CLI_SUCCESS;
    if (request->slowest && source->frame_count == 0)
        cli_warn("the trace has no marked frames; the program must mark them while it is recorded");
    if (request->slowest && slow_frames_find(file, request->slowest, &frames, &error) < 0)
        status = cli_fail("%s", error.message);
    else
        print_report(request, source, &frames);
    slow_frames_fini(&frames);
    return status;
}

static int run(cli_parser *parser)
{
    static const char *const orders[] = {
        [RANK_BY_SELF] = "self",   [RANK_BY_RUNNING] = "running", [RANK_BY_TOTAL] = "total",
        [RANK_BY_CALLS] = "calls", [RANK_BY_BLOCKS] = "blocks",   NULL};
    report_request request = {0};
    cli_add(parser, (cli_option){"top", 'n', "N", .count = &request.top, .least = 1,
                                 .help = "how many functions to show (default: 20)"});
    cli_add(parser,
            (cli_option){"sort", .value_name = "KEY", .choice = &request.order, .choices = orders,
                         .help = "rank by self (default), running, total, calls or blocks"});
    cli_add(parser, (cli_option){"slowest", .value_name = "N", .count = &request.slowest,
                                 .least = 1, .most = PROFILE_MAX_FRAMES,
                                 .help = "show what the N slowest marked frames ran"});
    cli_add(parser,
            (cli_option){"json", .flag = &request.json, .help = "print JSON, with every function"});
    cli_add_selection(parser, &request.selection);
    if (!cli_parse(parser, 1, 1) || !cli_check_selection(parser, &request.selection))
        return parser->status;
    trace_file *file =
        cli_open_trace(parser->operands.items[0], &request.selection, request.slowest > 0);
    int status = file ? report(&request, file) : CLI_FAILURE;
    trace_file_close(file);
    return status;
}

const cli_command report_command = {
    .name = "report",
    .summary = "show where the time went and what ran",
    .usage = "FILE [OPTION]...",
    .description =
        "Prints the profile in a trace: time and counts by function, the hottest blocks,\n"
        "the threads, and whatever is missing from the recording. FILE may be gzipped,\n"
        "and - is standard input.",
    .examples = "blockpipe report app.nettrace\n"
                "blockpipe report app.nettrace --from 2s --until 5s --sort total\n"
                "blockpipe report game.nettrace --slowest 3\n"
                "blockpipe report app.nettrace --json",
    .run = run};
