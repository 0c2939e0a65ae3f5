#include <unistd.h>

#include "server/cli/messages.h"
#include "server/cli/trace_input.h"
#include "server/export/formats.h"
#include "server/export/writers.h"
#include "server/heap/heap_file.h"
#include "server/support/output_file.h"

typedef struct {
    const char *format_name;
    const char *output_path;
    profile_selection selection;
    cli_sources sources;
    cli_texts assemblies;
    double hot_percent; /* negative unless given */
    bool edges;
    bool for_mono;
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
            (cli_option){"hot", .value_name = "PERCENT", .decimal = &options->hot_percent,
                         .most = 100,
                         .help = ".NET compilers: only what covers this share of executions"});
    cli_add(parser, (cli_option){"edges", .flag = &options->edges,
                                 .help = "mibc, pgo-text: derive edge counts where they are sure"});
    cli_add(parser, (cli_option){"mono", .flag = &options->for_mono,
                                 .help = "mibc: mark it for Mono's compiler instead of crossgen2"});
}

/* NULL after reporting wrong usage. */
static const export_format *choose_format(const cli_parser *parser, const export_options *options)
{
    bp_error error = {"name the output with -o OUT, or the format with --format"};
    const export_format *format = NULL;
    if (options->format_name)
        format = export_format_named(options->format_name, &error);
    else if (options->output_path)
        format = export_format_for_path(options->output_path, &error);

    bool compiler_options =
        options->assemblies.count > 0 || options->hot_percent >= 0 || options->edges;
    bool to_standard_output = !options->output_path || strcmp(options->output_path, "-") == 0;
    if (!format)
        cli_wrong_usage(parser, "%s", error.message);
    else if (compiler_options && format->need != EXPORT_NEEDS_TOKENS)
        cli_wrong_usage(parser,
                        "--assembly, --hot and --edges are only for mibc, pgo-text and aotprofile");
    else if (options->for_mono && strcmp(format->name, "mibc") != 0)
        cli_wrong_usage(parser, "--mono is only for mibc");
    else if (options->edges && strcmp(format->name, "aotprofile") == 0)
        cli_wrong_usage(parser, "an aotprofile holds no counts; leave --edges out");
    else if (options->hot_percent == 0)
        cli_wrong_usage(parser, "--hot must be more than 0");
    else if (format->binary && to_standard_output && isatty(STDOUT_FILENO))
        cli_wrong_usage(parser, "%s is not text; name a file with -o OUT", format->name);
    else
        return format;
    return NULL;
}

static void show_summary(void *user, const char *message)
{
    (void)user;
    cli_note("%s", message);
}

static int write_heap(const export_format *format, const char *path, FILE *stream)
{
    heap_graph *graph = NULL;
    bp_error error;
    int result = heap_read_file(path, &graph, &error);
    if (result == 0 && graph->incomplete)
        cli_warn("the snapshot is incomplete: %s", graph->incomplete);
    if (result == 0)
        result = format->write_heap(graph, stream, &error);
    heap_graph_destroy(graph);
    return result < 0 ? cli_fail("%s", error.message) : CLI_SUCCESS;
}

/* The inputs are the trace and then the assemblies. */
static int write_export(const export_format *format, const export_options *options,
                        const cli_texts *inputs, FILE *stream)
{
    const char *trace_path = inputs->items[0];
    if (format->write_heap)
        return write_heap(format, trace_path, stream);
    profile_selection selection = options->selection;
    selection.folds_idle =
        format->write == export_flamegraph && profile_selection_may_fold_idle(&selection);
    trace_file *trace = cli_open_trace(trace_path, &selection, format->replays);
    if (!trace)
        return CLI_FAILURE;
    const export_request request = {.profile = trace_file_profile(trace),
                                    .trace = format->replays ? trace : NULL,
                                    .sources = options->sources.paths,
                                    .assemblies = inputs->items + 1,
                                    .assembly_count = inputs->count - 1,
                                    .hot_percent =
                                        options->hot_percent > 0 ? options->hot_percent : 0,
                                    .edges = options->edges,
                                    .for_mono = options->for_mono,
                                    .on_warning = cli_show_warning,
                                    .on_summary = show_summary};
    /* A status line would run into an export that goes to the same terminal. */
    if (!isatty(fileno(stream)))
        cli_status("writing %s", format->name);
    bp_error error;
    int result = export_write(format, &request, stream, &error);
    cli_clear_status();
    trace_file_close(trace);
    return result < 0 ? cli_fail("%s", error.message) : CLI_SUCCESS;
}

static int run(cli_parser *parser)
{
    export_options options = {.hot_percent = -1};
    declare_options(parser, &options);
    if (!cli_parse(parser, 1, SIZE_MAX) || !cli_check_selection(parser, &options.selection) ||
        !cli_check_sources(parser, &options.sources))
        return parser->status;
    if (parser->operands.count > 1 && options.assemblies.count == 0)
        return cli_wrong_usage(parser, "give one trace; 'blockpipe merge' makes one of several");
    /* `--assembly *.dll` leaves all but the first as operands, so the others join them there. */
    for (size_t index = 0; index < options.assemblies.count; index++)
        *bp_array_push(&parser->operands) = options.assemblies.items[index];
    const export_format *format = choose_format(parser, &options);
    if (!format)
        return CLI_WRONG_USAGE;

    const cli_texts *inputs = &parser->operands;
    output_file *output = NULL;
    bp_error error;
    if (output_file_open(options.output_path ? options.output_path : "-", inputs->items,
                         inputs->count, &output, &error) < 0)
        return cli_fail("%s", error.message);
    int status = write_export(format, &options, inputs, output_file_stream(output));
    if (status != CLI_SUCCESS)
        output_file_discard(output);
    else if (output_file_commit(output, &error) < 0)
        return cli_fail("%s", error.message);
    return status;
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
