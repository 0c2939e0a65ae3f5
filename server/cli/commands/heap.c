#include <inttypes.h>

#include "server/cli/collection.h"
#include "server/cli/messages.h"
#include "server/export/formats.h"
#include "server/heap/heap_file.h"
#include "server/heap/trace_reader.h"
#include "server/heap/views.h"
#include "server/support/gzip_stream.h"
#include "server/support/output_file.h"
#include "server/support/units.h"

#define DEFAULT_TYPES 20
#define DEFAULT_PATHS 3
#define DEFAULT_BUFFER_MEGABYTES 4096
#define PATIENCE_NS (30 * NS_PER_SECOND)

enum { SORT_BY_BYTES, SORT_BY_RETAINED };

typedef struct {
    cli_target target;
    const char *input_path; /* NULL for a target */
    const char *output_path;
    const char *base_path;
    const char *why;
    bool json;
    uint64_t top; /* 0 takes the default */
    int order;

    const export_format *format; /* NULL if the output is the trace itself */
    output_file *output;
    FILE *trace_copy; /* while the trace itself is being saved */
    heap_trace_reader *reader;
    cli_collector collector;
    int command_status;
} heap_request;

/* ---- Getting the snapshot ---- */

static int take_bytes(void *user, live_trace *trace, const void *bytes, size_t size,
                      bp_error *error)
{
    (void)trace;
    heap_request *request = user;
    if (request->trace_copy)
        fwrite(bytes, 1, size, request->trace_copy);
    bool had_all = heap_trace_reader_has_all(request->reader);
    int status = heap_trace_reader_feed(request->reader, bytes, size, error);
    if (!had_all && heap_trace_reader_has_all(request->reader))
        live_recorder_interrupt(request->collector.running, 0);
    return status;
}

static void show_start(void *user, const live_identity *process)
{
    const heap_request *request = user;
    if (!request->target.recorder.choice.command)
        cli_status("Waiting for process %" PRIu64 " to list its heap", process->pid);
}

/* NULL after reporting a failure. */
static heap_graph *take_snapshot(heap_request *request)
{
    live_sink sink = {.write = take_bytes, .user = request};
    request->reader = heap_trace_reader_create();
    request->collector = (cli_collector){.sinks = {&sink},
                                         .shows_no_progress = true,
                                         .is_quiet = true,
                                         .on_begin = show_start,
                                         .user = request,
                                         .owns_output = request->json};
    FILE *file = request->output && !request->format ? output_file_stream(request->output) : NULL;
    bool is_gzipped = file && gzip_is_named(request->output_path);
    request->trace_copy = is_gzipped ? gzip_stream_open(file) : file;
    request->command_status = cli_collect(&request->target, &request->collector);
    if (is_gzipped)
        fclose(request->trace_copy);
    heap_graph *graph = NULL;
    bp_error error;
    if (!request->collector.failed && heap_trace_reader_finish(request->reader, &graph, &error) < 0)
        cli_fail("no snapshot was taken: %s", heap_trace_reader_has_all(request->reader)
                                                  ? error.message
                                                  : "the process did not list its heap");
    heap_trace_reader_destroy(request->reader);
    return graph;
}

static heap_graph *read_snapshot(const char *path)
{
    heap_graph *graph = NULL;
    bp_error error;
    if (heap_read_file(path, &graph, &error) < 0)
        cli_fail("%s", error.message);
    return graph;
}

/* ---- Showing it ---- */

static int save(heap_request *request, const heap_graph *graph, bp_error *error)
{
    output_file *output = request->output;
    int status =
        request->format ? request->format->write_heap(graph, output_file_stream(output), error) : 0;
    if (!output || status < 0)
        return status;
    request->output = NULL;
    return output_file_commit(output, error);
}

static void print(const heap_request *request, const heap_census *census, const heap_paths *paths)
{
    if (request->json) {
        json_writer json = {.stream = stdout};
        json_begin_object(&json, NULL);
        heap_census_put_json(&json, census);
        if (request->why)
            heap_paths_put_json(&json, paths);
        json_end_object(&json);
        putchar('\n');
        return;
    }
    heap_print_totals(stdout, census);
    if (!request->why || census->has_base)
        heap_print_types(stdout, census, request->top ? request->top : DEFAULT_TYPES);
    if (request->why)
        heap_print_paths(stdout, paths);
}

static int show(heap_request *request, const heap_graph *graph, const heap_census *base)
{
    heap_paths paths = {0};
    bp_error error;
    if (save(request, graph, &error) < 0 ||
        (request->why && heap_paths_find(&paths, graph, request->why,
                                         request->top ? request->top : DEFAULT_PATHS, &error) < 0))
        return cli_fail("%s", error.message);
    heap_census census;
    heap_census_init(&census, graph);
    if (request->base_path)
        heap_census_compare(&census, base);
    if (request->order == SORT_BY_RETAINED)
        heap_census_sort_by_retained(&census);
    print(request, &census, &paths);
    heap_census_fini(&census);
    heap_paths_fini(&paths);
    return request->command_status;
}

/* The base comes first: a wrong path then costs the process no pause, and only one graph is held.
 */
static int run_request(heap_request *request)
{
    heap_census base = {0};
    if (request->base_path) {
        heap_graph *earlier = read_snapshot(request->base_path);
        if (!earlier)
            return CLI_FAILURE;
        heap_census_init(&base, earlier);
        heap_graph_destroy(earlier);
    }
    heap_graph *graph =
        request->input_path ? read_snapshot(request->input_path) : take_snapshot(request);
    int status = graph ? show(request, graph, &base) : CLI_FAILURE;
    heap_graph_destroy(graph);
    heap_census_fini(&base);
    return status;
}

/* ---- Options ---- */

static void declare_options(cli_parser *parser, heap_request *request)
{
    static const char *const orders[] = {"bytes", "retained", NULL};
    cli_add(parser, (cli_option){"output", 'o', "FILE", .text = &request->output_path,
                                 .help = "save it: a trace, a .gcdump or a .heapsnapshot"});
    cli_add(parser, (cli_option){"why", .value_name = "TYPE", .text = &request->why,
                                 .help = "show the shortest paths from a root to its objects"});
    cli_add(parser, (cli_option){"base", .value_name = "FILE", .text = &request->base_path,
                                 .help = "show what grew since this snapshot"});
    cli_add(parser, (cli_option){"top", .value_name = "N", .count = &request->top, .least = 1,
                                 .help = "how many types (default: 20) or paths (3) to show"});
    cli_add(parser, (cli_option){"sort", .value_name = "KEY", .choice = &request->order,
                                 .choices = orders, .help = "rank by bytes (default) or retained"});
    cli_add(parser,
            (cli_option){"json", .flag = &request->json, .help = "print JSON, with every type"});
    cli_add_processes(parser, &request->target);
    cli_add(parser, (cli_option){"duration", 'd', "TIME", .least = NS_PER_MS,
                                 .duration_ns = &request->target.recorder.duration_ns,
                                 .help = "take it after this long, and end a launched command"});
    cli_add(parser, (cli_option){"buffersize", .value_name = "MB", .least = 1, .most = 65536,
                                 .count = &request->target.buffer_megabytes,
                                 .help = "the most that the process may buffer (default: 4096)"});
}

static bool check_target(cli_parser *parser, heap_request *request)
{
    live_recorder_options *recorder = &request->target.recorder;
    bool is_later = parser->launch || recorder->duration_ns != 0;
    recorder->session.heap = is_later ? LIVE_HEAP_AT_END : LIVE_HEAP_NOW;
    recorder->duration_ns = is_later ? recorder->duration_ns : PATIENCE_NS;
    if (!cli_check_target(parser, &request->target))
        return false;
    if (request->target.pids.count > 1 || recorder->choice.children)
        parser->status = cli_wrong_usage(parser, "a snapshot is of one process; name just that");
    return parser->status == CLI_SUCCESS;
}

static bool check_options(cli_parser *parser, heap_request *request)
{
    const char *output = request->output_path;
    const export_format *format = output ? export_format_for_path(output, NULL) : NULL;
    request->format = format && format->write_heap ? format : NULL;
    request->input_path = parser->operands.count > 0 ? parser->operands.items[0] : NULL;
    if (!request->input_path == !cli_target_is_given(parser, &request->target))
        parser->status = cli_wrong_usage(parser, "give either a FILE or a target, such as -p PID");
    else if (output && strcmp(output, "-") == 0)
        parser->status =
            cli_wrong_usage(parser, "standard output takes the report; give -o a file");
    else if (output && !request->format && (request->input_path || format))
        parser->status = cli_wrong_usage(parser, "end the output with %s.gcdump or .heapsnapshot",
                                         request->input_path ? "" : ".nettrace, ");
    return parser->status == CLI_SUCCESS && (request->input_path || check_target(parser, request));
}

static int run(cli_parser *parser)
{
    heap_request request = {.target.buffer_megabytes = DEFAULT_BUFFER_MEGABYTES};
    declare_options(parser, &request);
    if (!cli_parse(parser, 0, 1) || !check_options(parser, &request))
        return parser->status;
    const char *inputs[] = {request.input_path, request.base_path};
    size_t input_count = (request.input_path != NULL) + (request.base_path != NULL);
    bp_error error;
    if (request.output_path && output_file_open(request.output_path, inputs + !request.input_path,
                                                input_count, &request.output, &error) < 0)
        return cli_fail("%s", error.message);
    int status = run_request(&request);
    output_file_discard(request.output);
    return status;
}

const cli_command heap_command = {
    .name = "heap",
    .summary = "show what fills the heap, and what keeps it alive",
    .usage = "(TARGET | FILE) [OPTION]...",
    .description =
        "Takes a snapshot of a Lua, Python or .NET heap, or reads one from a trace or a\n"
        ".gcdump, and prints objects, bytes and retained bytes by type. The process\n"
        "stands still while its heap is listed. A launched command's is taken at its end.",
    .examples = "blockpipe heap -p 4242 -o before.nettrace\n"
                "blockpipe heap -p 4242 --base before.nettrace\n"
                "blockpipe heap before.nettrace --why Shop.Order\n"
                "blockpipe heap -p 4242 -o app.heapsnapshot",
    .launches = true,
    .run = run};
