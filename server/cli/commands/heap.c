#include <inttypes.h>

#include "server/cli/collection.h"
#include "server/cli/trace_input.h"
#include "server/export/formats.h"
#include "server/heap/heap_file.h"
#include "server/heap/trace_reader.h"
#include "server/heap/views.h"
#include "server/support/path.h"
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
    if (request->output && !request->format)
        fwrite(bytes, 1, size, output_file_stream(request->output));
    bool had_all = heap_trace_reader_has_all(request->reader);
    int status = heap_trace_reader_feed(request->reader, bytes, size, error);
    if (!had_all && heap_trace_reader_has_all(request->reader))
        live_recorder_interrupt(request->collector.running, 0);
    return status;
}

static void show_start(void *user, const live_recording *recording)
{
    const heap_request *request = user;
    if (!request->target.recorder.choice.command)
        cli_status("Waiting for process %" PRIu64 " to list its heap", recording->process->pid);
}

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
    if (request->output && !request->format)
        output_file_gzip_if_named(request->output);
    request->command_status = cli_collect(&request->target, &request->collector);
    if (request->collector.failed)
        cli_give_up(CLI_FAILURE);
    heap_graph *graph = NULL;
    bp_error error;
    if (heap_trace_reader_finish(request->reader, &graph, &error) < 0)
        cli_give_up(
            cli_fail("no snapshot was taken: %s", heap_trace_reader_has_all(request->reader)
                                                      ? error.message
                                                      : "the process did not list its heap"));
    heap_trace_reader_destroy(request->reader);
    return graph;
}

static heap_graph *read_snapshot(const char *path)
{
    heap_graph *graph = NULL;
    bp_error error;
    cli_check(heap_read_file(path, &graph, &error), &error);
    return graph;
}

/* ---- Showing it ---- */

static void print(const heap_request *request, const heap_census *census, const heap_paths *paths)
{
    if (request->json) {
        json_writer json = json_begin_document(stdout);
        heap_census_put_json(&json, census);
        if (request->why)
            heap_paths_put_json(&json, paths);
        json_end_document(&json);
        return;
    }
    heap_print_totals(stdout, census);
    if (!request->why || census->has_base)
        heap_print_types(stdout, census, request->top ? request->top : DEFAULT_TYPES);
    if (request->why)
        heap_print_paths(stdout, paths);
}

static void show(const heap_request *request, const heap_graph *graph, const heap_census *base)
{
    heap_paths paths = {0};
    bp_error error;
    if (request->format)
        cli_check(request->format->write_heap(graph, output_file_stream(request->output), &error),
                  &error);
    if (request->output)
        cli_commit_output(request->output);
    size_t most_paths = request->top ? request->top : DEFAULT_PATHS;
    if (request->why)
        cli_check(heap_paths_find(&paths, graph, request->why, most_paths, &error), &error);
    heap_census census;
    heap_census_init(&census, graph);
    if (request->base_path)
        heap_census_compare(&census, base);
    if (request->order == SORT_BY_RETAINED)
        heap_census_sort_by_retained(&census);
    print(request, &census, &paths);
    heap_census_fini(&census);
    heap_paths_fini(&paths);
}

/* The base comes first: a wrong path then costs the process no pause, and only one graph is held.
 */
static int run_request(heap_request *request)
{
    heap_census base = {0};
    if (request->base_path) {
        heap_graph *earlier = read_snapshot(request->base_path);
        heap_census_init(&base, earlier);
        heap_graph_destroy(earlier);
    }
    heap_graph *graph =
        request->input_path ? read_snapshot(request->input_path) : take_snapshot(request);
    show(request, graph, &base);
    heap_graph_destroy(graph);
    heap_census_fini(&base);
    return request->command_status;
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

static void check_target(const cli_parser *parser, heap_request *request)
{
    live_recorder_options *recorder = &request->target.recorder;
    bool is_later = parser->launch || recorder->duration_ns != 0;
    recorder->session.heap = is_later ? LIVE_HEAP_AT_END : LIVE_HEAP_NOW;
    recorder->duration_ns = is_later ? recorder->duration_ns : PATIENCE_NS;
    cli_check_target(parser, &request->target);
    if (request->target.pids.count > 1 || recorder->choice.children)
        cli_wrong_usage(parser, "a snapshot is of one process; name just that");
}

static void check_options(const cli_parser *parser, heap_request *request)
{
    const char *output = request->output_path;
    const export_format *format = output ? export_format_for_path(output, NULL) : NULL;
    request->format = format && format->write_heap ? format : NULL;
    request->input_path = parser->operands.count > 0 ? parser->operands.items[0] : NULL;
    if (!request->input_path == !cli_target_is_given(parser, &request->target))
        cli_wrong_usage(parser, "give either a FILE or a target, such as -p PID");
    if (path_is_standard(output))
        cli_wrong_usage(parser, "standard output takes the report; give -o a file");
    if (output && !request->format && (request->input_path || format))
        cli_wrong_usage(parser, "end the output with %s.gcdump or .heapsnapshot",
                        request->input_path ? "" : ".nettrace, ");
    if (!request->input_path)
        check_target(parser, request);
}

static int run(cli_parser *parser)
{
    heap_request request = {.target.buffer_megabytes = DEFAULT_BUFFER_MEGABYTES};
    declare_options(parser, &request);
    if (!cli_parse(parser, 0, 1))
        return CLI_SUCCESS;
    check_options(parser, &request);
    if (request.base_path) /* which the output must not replace either */
        *bp_array_push(&parser->operands) = request.base_path;
    request.output = cli_open_output(parser, request.output_path);
    return run_request(&request);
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
