#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/cli/messages.h"
#include "server/cli/trace_input.h"
#include "server/compare/merge.h"
#include "server/export/formats.h"
#include "server/support/gzip_stream.h"
#include "server/support/output_file.h"
#include "server/support/units.h"

typedef BP_ARRAY(merge_input) merge_inputs;

/* False after reporting wrong usage. */
static bool list_inputs(const cli_parser *parser, const cli_texts *weights, merge_inputs *inputs)
{
    const cli_texts *paths = &parser->operands;
    if (weights->count > 0 && weights->count != paths->count) {
        cli_wrong_usage(parser, "give one --weight for each of the %zu traces, in their order",
                        paths->count);
        return false;
    }
    for (size_t index = 0; index < paths->count; index++) {
        double weight = 1;
        if (weights->count > 0 && (!units_parse_decimal(weights->items[index], &weight) ||
                                   weight <= 0 || weight > MERGE_MOST_WEIGHT)) {
            cli_wrong_usage(parser, "--weight needs a number above 0 and up to %d, not '%s'",
                            MERGE_MOST_WEIGHT, weights->items[index]);
            return false;
        }
        *bp_array_push(inputs) = (merge_input){.name = paths->items[index], .weight = weight};
    }
    return true;
}

static bool can_be_read_twice(const char *path)
{
    struct stat file;
    return strcmp(path, "-") != 0 && stat(path, &file) == 0 && S_ISREG(file.st_mode);
}

static trace_file *open_first(const char *path)
{
    return cli_open_trace(path, NULL, false);
}

static int merge_into(merge_inputs *inputs, const source_paths *paths, FILE *stream)
{
    for (size_t index = 0; index < inputs->count; index++) {
        merge_input *input = &inputs->items[index];
        if (!can_be_read_twice(input->name) &&
            !(input->trace = cli_open_trace(input->name, NULL, true)))
            return CLI_FAILURE;
    }
    const merge_request request = {.inputs = inputs->items,
                                   .input_count = inputs->count,
                                   .paths = *paths,
                                   .on_warning = cli_show_warning,
                                   .open_first = open_first};
    cli_status("merging");
    bp_error error;
    int result = merge_traces(&request, stream, &error);
    cli_clear_status();
    if (result == -ECANCELED)
        return CLI_FAILURE;
    return result < 0 ? cli_fail("%s", error.message) : CLI_SUCCESS;
}

static int write_output(const cli_parser *parser, const char *path, merge_inputs *inputs,
                        const source_paths *paths)
{
    output_file *output = NULL;
    bp_error error;
    if (output_file_open(path, parser->operands.items, parser->operands.count, &output, &error) < 0)
        return cli_fail("%s", error.message);
    FILE *stream = output_file_stream(output);
    FILE *gzip = gzip_is_named(path) ? gzip_stream_open(stream) : NULL;
    int status = isatty(fileno(stream))
                     ? cli_wrong_usage(parser, "a trace is not text; name a file with -o OUT")
                     : merge_into(inputs, paths, gzip ? gzip : stream);
    if (gzip)
        fclose(gzip);
    if (status != CLI_SUCCESS)
        output_file_discard(output);
    else if (output_file_commit(output, &error) < 0)
        return cli_fail("%s", error.message);
    return status;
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
    if (!cli_parse(parser, 1, SIZE_MAX) || !cli_check_traces(parser) ||
        !cli_check_sources(parser, &sources))
        return parser->status;
    if (!output_path)
        return cli_wrong_usage(parser, "name the output with -o OUT");
    if (export_format_for_path(output_path, NULL))
        return cli_wrong_usage(parser,
                               "the output is a trace, which '%s' does not suggest; end it with "
                               ".nettrace, then use 'blockpipe export'",
                               output_path);

    merge_inputs inputs = {0};
    int status = list_inputs(parser, &weights, &inputs)
                     ? write_output(parser, output_path, &inputs, &sources.paths)
                     : CLI_WRONG_USAGE;
    for (size_t index = 0; index < inputs.count; index++)
        trace_file_close(inputs.items[index].trace);
    bp_array_fini(&inputs);
    return status;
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
