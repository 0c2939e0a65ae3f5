#include "server/cli/trace_input.h"
#include "server/report/call_tree.h"
#include "server/report/report_json.h"
#include "server/report/report_text.h"
#include "server/report/slowest.h"

#define DEFAULT_TOP 20
#define DEFAULT_TOP_IN_FRAME 5
#define DEFAULT_TOP_IN_TREE 30

typedef struct {
    bool json;
    bool tree;
    bool shows_idle;
    const char *callers; /* or NULL */
    uint64_t top;        /* 0 takes the default */
    uint64_t slowest;    /* 0 for the ordinary report */
    int order;
    profile_selection selection;
} report_request;

static bool wants_trees(const report_request *request)
{
    return request->tree || request->callers;
}

static void print_json(const report_request *request, const profile *source,
                       const slow_frames *frames, const call_trees *trees)
{
    json_writer json = json_begin_document(stdout);
    report_put_json(&json, source);
    if (request->slowest)
        slow_frames_put_json(&json, source, frames);
    if (wants_trees(request))
        call_trees_put_json(&json, trees);
    json_end_document(&json);
}

static void print_text(const report_request *request, const profile *source,
                       const slow_frames *frames, const call_trees *trees)
{
    size_t top = request->top;
    report_print_summary(stdout, source);
    if (request->slowest)
        slow_frames_print(stdout, source, frames, top ? top : DEFAULT_TOP_IN_FRAME);
    else if (wants_trees(request))
        call_trees_print(stdout, trees, top ? top : DEFAULT_TOP_IN_TREE);
    else
        report_print_tables(stdout, source, request->order, top ? top : DEFAULT_TOP);
}

static void report(const report_request *request, trace_file *file)
{
    const profile *source = trace_file_profile(file);
    slow_frames frames = {0};
    call_trees trees = {0};
    bp_error error;
    if (request->slowest && source->frame_count == 0)
        cli_warn("the trace has no marked frames; the program must mark them while it is recorded");
    if (wants_trees(request) && source->stacks.count == 0 && !source->narrowed)
        cli_warn("the trace has no stacks of %s, so there is no tree",
                 measure_table[source->measure].title);
    if (request->slowest)
        cli_check(slow_frames_find(file, request->slowest, &frames, &error), &error);
    if (wants_trees(request))
        cli_check(call_trees_init(&trees, source, request->callers, &error), &error);
    (request->json ? print_json : print_text)(request, source, &frames, &trees);
    slow_frames_fini(&frames);
    call_trees_fini(&trees);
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
                                 .least = 1, .most = PROFILE_MAX_SPANS,
                                 .help = "show what the N slowest marked frames ran"});
    cli_add(parser, (cli_option){"tree", .flag = &request.tree, .help = "show the call tree"});
    cli_add(parser, (cli_option){"callers", .value_name = "NAME", .text = &request.callers,
                                 .help = "show who calls this function, and what it calls"});
    cli_add_idle(parser, &request.shows_idle);
    cli_add(parser,
            (cli_option){"json", .flag = &request.json, .help = "print JSON, with every function"});
    cli_add_selection(parser, &request.selection);
    if (!cli_parse(parser, 1, 1))
        return CLI_SUCCESS;
    cli_check_selection(parser, &request.selection);
    if (request.slowest && (wants_trees(&request) || request.selection.measure != MEASURE_TIME))
        cli_wrong_usage(parser, "--slowest goes with none of --tree, --callers and --measure");
    request.selection.folds_idle = !request.shows_idle && !request.json && !request.slowest &&
                                   profile_selection_may_fold_idle(&request.selection);
    request.selection.omits_frames = !request.slowest && !wants_trees(&request);
    trace_file *file =
        cli_open_trace(parser->operands.items[0], &request.selection, request.slowest > 0);
    report(&request, file);
    trace_file_close(file);
    return CLI_SUCCESS;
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
                "blockpipe report app.nettrace --measure live_bytes --tree\n"
                "blockpipe report app.nettrace --callers parse\n"
                "blockpipe report game.nettrace --slowest 3\n"
                "blockpipe report app.nettrace --json",
    .run = run};
