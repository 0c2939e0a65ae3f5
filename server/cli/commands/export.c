#include <unistd.h>

#include "server/cli/trace_input.h"
#include "server/export/formats.h"
#include "server/export/writers.h"
#include "server/heap/heap_file.h"
#include "server/support/path.h"

typedef struct {
    const char *format_name;
    const char *output_path;
    profile_selection selection;
    cli_sources sources;
    cli_texts assemblies;
    export_request request; /* its `hot_percent` is negative unless given */
} export_options;

static void declare_options(cli_parser *parser, export_options *options)
{
    cli_add(parser, (cli_option){"output", 'o', "OUT", .text = &options->output_path,
                                 .help = "the file to write, or - for standard output"});
    cli_add(parser, (cli_option){"format", 'f', "FORMAT", .text = &options->format_name,
                                 .help = "by default the one that OUT's suffix stands for"});
    cli_add_selection(parser, &options->selection);
    cli_add_sources(parser, &options->sources);
    cli_add(parser, (cli_option){"assembly", .value_name = "PATH", .texts = &options->assemblies,
                                 .help = ".NET compilers: an assembly or folder to export"});
    cli_add(parser,
            (cli_option){"hot", .value_name = "PERCENT", .decimal = &options->request.hot_percent,
                         .most = 100,
                         .help = ".NET compilers: only what covers this share of executions"});
    cli_add(parser, (cli_option){"edges", .flag = &options->request.edges,
                                 .help = "mibc, pgo-text: derive edge counts where they are sure"});
    cli_add(parser, (cli_option){"mono", .flag = &options->request.for_mono,
                                 .help = "mibc: mark it for Mono's compiler instead of crossgen2"});
}

static const export_format *choose_format(const cli_parser *parser, const export_options *options)
{
    bp_error error = {"name the output with -o OUT, or the format with --format"};
    const export_format *format = NULL;
    if (options->format_name)
        format = export_format_named(options->format_name, &error);
    else if (options->output_path)
        format = export_format_for_path(options->output_path, &error);

    const export_request *request = &options->request;
    bool compiler_options =
        options->assemblies.count > 0 || request->hot_percent >= 0 || request->edges;
    bool to_standard_output = !options->output_path || path_is_standard(options->output_path);
    if (!format)
        cli_wrong_usage(parser, "%s", error.message);
    if (compiler_options && format->need != EXPORT_NEEDS_TOKENS)
        cli_wrong_usage(parser,
                        "--assembly, --hot and --edges are only for mibc, pgo-text and aotprofile");
    if (request->for_mono && strcmp(format->name, "mibc") != 0)
        cli_wrong_usage(parser, "--mono is only for mibc");
    if (request->edges && strcmp(format->name, "aotprofile") == 0)
        cli_wrong_usage(parser, "an aotprofile holds no counts; leave --edges out");
    if (request->hot_percent == 0)
        cli_wrong_usage(parser, "--hot must be more than 0");
    if (format->binary && to_standard_output && isatty(STDOUT_FILENO))
        cli_wrong_usage(parser, "%s is not text; name a file with -o OUT", format->name);
    return format;
}

static void write_heap(const export_format *format, const char *path, FILE *stream)
{
    heap_graph *graph = NULL;
    bp_error error;
    cli_check(heap_read_file(path, &graph, &error), &error);
    if (graph->incomplete)
        cli_warn("the snapshot is incomplete: %s", graph->incomplete);
    cli_check(format->write_heap(graph, stream, &error), &error);
    heap_graph_destroy(graph);
}

/* The inputs are the trace and then the assemblies. */
static void write_profile(const export_format *format, export_options *options,
                          const cli_texts *inputs, FILE *stream)
{
    options->selection.folds_idle =
        format->write == export_flamegraph && profile_selection_may_fold_idle(&options->selection);
    trace_file *trace = cli_open_trace(inputs->items[0], &options->selection, format->replays);
    export_request *request = &options->request;
    request->profile = trace_file_profile(trace);
    request->trace = format->replays ? trace : NULL;
    request->sources = options->sources.paths;
    request->assemblies = inputs->items + 1;
    request->assembly_count = inputs->count - 1;
    /* A status line would run into an export that goes to the same terminal. */
    if (!isatty(fileno(stream)))
        cli_status("writing %s", format->name);
    bp_error error;
    cli_check(export_write(format, request, stream, &error), &error);
    cli_clear_status();
    trace_file_close(trace);
}

static int run(cli_parser *parser)
{
    export_options options = {.request = {.hot_percent = -1,
                                          .on_warning = cli_show_warning,
                                          .on_summary = cli_show_note}};
    declare_options(parser, &options);
    if (!cli_parse(parser, 1, SIZE_MAX))
        return CLI_SUCCESS;
    cli_check_selection(parser, &options.selection);
    cli_check_sources(parser, &options.sources);
    if (parser->operands.count > 1 && options.assemblies.count == 0)
        cli_wrong_usage(parser, "give one trace; 'blockpipe merge' makes one of several");
    /* `--assembly *.dll` leaves all but the first as operands, so the others join them there. */
    for (size_t index = 0; index < options.assemblies.count; index++)
        *bp_array_push(&parser->operands) = options.assemblies.items[index];
    const export_format *format = choose_format(parser, &options);
    output_file *output = cli_open_output(parser, options.output_path ? options.output_path : "-");
    if (format->write_heap)
        write_heap(format, parser->operands.items[0], output_file_stream(output));
    else
        write_profile(format, &options, &parser->operands, output_file_stream(output));
    cli_commit_output(output);
    return CLI_SUCCESS;
}

const cli_command export_command = {
    .name = "export",
    .summary = "convert a trace for a viewer, a coverage tool or a compiler",
    .usage = "FILE [--format FORMAT] -o OUT",
    .description =
        "Converts a trace. The output appears whole or not at all.\n"
        "\n"
        "  flamegraph        .html              a flame graph that needs no other file\n"
        "  pprof             .pb.gz             time, for go tool pprof\n"
        "  speedscope        .speedscope.json   a timeline for each thread\n"
        "  chrome            .trace.json        a timeline for Perfetto and Chrome\n"
        "  folded            .folded            stacks with their sample counts\n"
        "  pprof-executions  .executions.pb.gz  block counts, for go tool pprof\n"
        "  pprof-memory      .memory.pb.gz      allocated and live memory, for pprof\n"
        "  heapsnapshot      .heapsnapshot      a heap snapshot, for Chrome's DevTools\n"
        "  gcdump            .gcdump            the same, for PerfView and Visual Studio\n"
        "  lcov              .info              line coverage, for genhtml\n"
        "  lcov2             .lcov2             the same, as lcov 2.2 needs it\n"
        "  cobertura         .xml               line and branch coverage, for CI services\n"
        "  aotprofile        .aotprofile        .NET methods that ran, for WebAssembly AOT\n"
        "  mibc              .mibc              .NET counts, for crossgen2\n"
        "  pgo-text          .pgo.txt           .NET counts, for the JIT",
    .examples = "blockpipe export app.nettrace -o app.html\n"
                "blockpipe export app.nettrace --format lcov -o coverage.info\n"
                "blockpipe export app.nettrace --hot 95 --assembly bin -o app.mibc",
    .run = run,
};
