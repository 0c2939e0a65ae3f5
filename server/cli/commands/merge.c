#include <unistd.h>

#include "server/cli/trace_input.h"
#include "server/compare/merge.h"
#include "server/export/formats.h"
#include "server/support/path.h"
#include "server/support/units.h"

/* The caller frees the list. */
static merge_input *list_inputs(const cli_parser *parser, const cli_texts *weights)
{
    const cli_texts *paths = &parser->operands;
    if (weights->count > 0 && weights->count != paths->count)
        cli_wrong_usage(parser, "give one --weight for each of the %zu traces, in their order",
                        paths->count);
    merge_input *inputs = bp_allocate(NULL, paths->count * sizeof *inputs);
    for (size_t index = 0; index < paths->count; index++) {
        double weight = 1;
        if (weights->count > 0 && (!units_parse_decimal(weights->items[index], &weight) ||
                                   weight <= 0 || weight > MERGE_MOST_WEIGHT))
            cli_wrong_usage(parser, "--weight needs a number above 0 and up to %d, not '%s'",
                            MERGE_MOST_WEIGHT, weights->items[index]);
        inputs[index] = (merge_input){.name = paths->items[index], .weight = weight};
    }
    return inputs;
}

static trace_file *open_first(const char *path)
{
    return cli_open_trace(path, NULL, false);
}

static void merge_into(FILE *stream, merge_input *inputs, size_t count, const source_paths *paths)
{
    for (merge_input *input = inputs; input < inputs + count; input++)
        if (path_is_standard(input->name) || !path_is_regular_file(input->name))
            input->trace = cli_open_trace(input->name, NULL, true); /* it can be read only once */
    const merge_request request = {inputs, count, *paths, cli_show_warning,
                                   .open_first = open_first};
    cli_status("merging");
    bp_error error;
    cli_check(merge_traces(&request, stream, &error), &error);
    cli_clear_status();
    for (size_t index = 0; index < count; index++)
        trace_file_close(inputs[index].trace);
}

static int run(cli_parser *parser)
{
    const char *output_path = NULL;
    cli_texts weights = {0};
    cli_sources sources = {0};
    cli_add(parser, (cli_option){"output", 'o', "OUT", .text = &output_path,
                                 .help = "the trace to write, or - for standard output"});
    cli_add(parser, (cli_option){"weight", 'w', "FACTOR", .texts = &weights,
                                 .help = "scale a trace; give one for each, in their order"});
    cli_add_sources(parser, &sources);
    if (!cli_parse(parser, 1, SIZE_MAX))
        return CLI_SUCCESS;
    cli_check_traces(parser);
    cli_check_sources(parser, &sources);
    if (!output_path)
        cli_wrong_usage(parser, "name the output with -o OUT");
    if (export_format_for_path(output_path, NULL))
        cli_wrong_usage(parser,
                        "the output is a trace, which '%s' does not suggest; end it with "
                        ".nettrace, then use 'blockpipe export'",
                        output_path);

    merge_input *inputs = list_inputs(parser, &weights);
    output_file *output = cli_open_output(parser, output_path);
    if (isatty(fileno(output_file_stream(output))))
        cli_wrong_usage(parser, "a trace is not text; name a file with -o OUT");
    output_file_gzip_if_named(output);
    merge_into(output_file_stream(output), inputs, parser->operands.count, &sources.paths);
    cli_commit_output(output);
    bp_free(NULL, inputs);
    return CLI_SUCCESS;
}

const cli_command merge_command = {
    .name = "merge",
    .summary = "add up traces into one",
    .usage = "FILE... -o OUT",
    .description =
        "Adds up the samples and counts of runs and processes, from any runtime, into a\n"
        "trace like any other. The order of the files makes no difference. Recordings\n"
        "that ran at the same time overlap. A function whose code differs between them is\n"
        "kept once for each version.",
    .examples = "blockpipe merge worker-*.nettrace -o all.nettrace\n"
                "blockpipe merge -w 3 usual.nettrace -w 1 rare.nettrace -o mix.nettrace",
    .run = run,
};
