
#include "server/cli/trace_input.h"
#include "server/compare/diff_output.h"
#include "server/export/formats.h"
#include "server/export/writers.h"
#include "server/support/path.h"

typedef struct {
    bool json;
    uint64_t most_rows;
    const char *flamegraph_path;
    const char *unit;
    double hot_percent;
    double thresholds[GATE_KIND_COUNT];
    profile_selection selection;
    cli_sources sources;
} diff_job;

static void declare_options(cli_parser *parser, diff_job *job)
{
    cli_add(parser,
            (cli_option){"json", .flag = &job->json, .help = "print every function as JSON"});
    cli_add(parser, (cli_option){"top", .value_name = "N", .count = &job->most_rows, .least = 1,
                                 .help = "rows in each table (default 15)"});
    cli_add(parser, (cli_option){"flamegraph", 'o', "OUT", .text = &job->flamegraph_path,
                                 .help = "also write a differential flame graph, as HTML"});
    cli_add(parser, (cli_option){"per", .value_name = "FUNCTION", .text = &job->unit,
                                 .help = "divide counts by the calls of this function"});
    cli_add(parser, (cli_option){"hot", .value_name = "PERCENT", .decimal = &job->hot_percent,
                                 .most = 100, .help = "what a hot set covers (default 90)"});
    cli_add(parser, (cli_option){"time-threshold", .value_name = "POINTS",
                                 .decimal = &job->thresholds[GATE_TIME],
                                 .help = "exit 3 if a function's share of the time grew by more"});
    cli_add(parser, (cli_option){"share-threshold", .value_name = "POINTS",
                                 .decimal = &job->thresholds[GATE_SHARE],
                                 .help = "the same for its share of the exact counts"});
    cli_add(parser, (cli_option){"count-threshold", .value_name = "PERCENT",
                                 .decimal = &job->thresholds[GATE_COUNT],
                                 .help = "exit 3 if counts grew by more of the base's total"});
    cli_add(parser, (cli_option){"measure-threshold", .value_name = "PERCENT",
                                 .decimal = &job->thresholds[GATE_MEASURE],
                                 .help = "the same for the measure, such as allocated bytes"});
    cli_add_selection(parser, &job->selection);
    cli_add_sources(parser, &job->sources);
}

static void warn_of_unlike_recordings(const diff *changes)
{
    const profile *base = changes->pairs->profiles[SIDE_BASE];
    const profile *newer = changes->pairs->profiles[SIDE_NEW];
    if (changes->measured && base->cpu_clock != newer->cpu_clock)
        cli_warn("one trace measures CPU time and the other wall time");
    if (base->counts != newer->counts)
        cli_warn("the traces were recorded with different --counts, so %s are compared",
                 changes->counts == PROFILE_COUNTS_CALLS ? "only calls" : "no counts");
    size_t approximate = 0;
    for (size_t index = 0; index < changes->rows.count; index++)
        approximate += changes->rows.items[index].function->approximate;
    if (approximate > 0)
        cli_warn("functions whose counts are approximate, since threads share them: %zu",
                 approximate);
}

static void write_flamegraph(output_file *output, const diff *changes)
{
    if (!changes->measured)
        cli_give_up(cli_fail("a flame graph needs samples in both traces; record for longer"));
    export_differential_flamegraph(changes->pairs, output_file_stream(output));
    cli_commit_output(output);
}

static int show_diff(const diff_job *job, diff *changes, const char *const *paths,
                     output_file *flamegraph)
{
    if (!changes->measured && changes->counts == PROFILE_COUNTS_NONE && changes->overlap_count == 0)
        cli_give_up(cli_fail("nothing to compare: both traces need samples, or both need counts"));
    gate_breaches breaches = {0};
    bp_error error;
    if (job->unit)
        cli_check(diff_set_unit(changes, job->unit, &error), &error);
    cli_check(gate_check(changes, job->thresholds, &breaches, &error), &error);
    if (flamegraph)
        write_flamegraph(flamegraph, changes);
    warn_of_unlike_recordings(changes);
    FILE *stream = path_is_standard(job->flamegraph_path) ? stderr : stdout;
    if (job->json)
        diff_write_json(stream, changes, &breaches);
    else
        diff_write_text(stream, changes, &breaches, paths, job->most_rows);
    int status = breaches.count > 0 ? CLI_FINDINGS : CLI_SUCCESS;
    bp_array_fini(&breaches);
    return status;
}

static bool suggests_other_than_html(const char *path)
{
    static const char *const pictures[] = {".svg",  ".svgz", ".png", ".jpg",
                                           ".jpeg", ".gif",  ".pdf"};
    for (size_t index = 0; index < BP_COUNT_OF(pictures); index++)
        if (path_has_suffix(path, pictures[index]))
            return true;
    const export_format *implied = export_format_for_path(path, NULL);
    return implied && implied->write != export_flamegraph;
}

static int compare(const diff_job *job, const char *const *paths, output_file *flamegraph)
{
    trace_file *files[SIDE_COUNT];
    pairing pairs;
    diff changes;
    cli_open_compared_traces(paths, &job->selection, files);
    pairing_init(&pairs, trace_file_profile(files[SIDE_BASE]), trace_file_profile(files[SIDE_NEW]),
                 &job->sources.paths);
    diff_init(&changes, &pairs, job->hot_percent);
    int status = show_diff(job, &changes, paths, flamegraph);
    diff_fini(&changes);
    pairing_fini(&pairs);
    trace_file_close(files[SIDE_BASE]);
    trace_file_close(files[SIDE_NEW]);
    return status;
}

static int run(cli_parser *parser)
{
    diff_job job = {.most_rows = 15, .hot_percent = 90, .thresholds = {-1, -1, -1, -1}};
    declare_options(parser, &job);
    if (!cli_parse(parser, 2, 2))
        return CLI_SUCCESS;
    cli_check_traces(parser);
    cli_check_selection(parser, &job.selection);
    cli_check_sources(parser, &job.sources);
    if (job.selection.measure != MEASURE_TIME && job.thresholds[GATE_TIME] >= 0)
        cli_wrong_usage(parser, "--time-threshold is for time; use --measure-threshold");
    if (job.flamegraph_path && suggests_other_than_html(job.flamegraph_path))
        cli_wrong_usage(parser,
                        "the flame graph is HTML, which '%s' does not suggest; text and "
                        "--json go to standard output",
                        job.flamegraph_path);
    return compare(&job, parser->operands.items, cli_open_output(parser, job.flamegraph_path));
}

const cli_command diff_command = {
    .name = "diff",
    .summary = "show what got slower or hotter between two traces",
    .usage = "BASE NEW",
    .description =
        "Compares each function's share of the time, its exact counts and the spread of\n"
        "its blocks, and says how far the hot sets agree. Shares do not depend on how\n"
        "long the runs were. Counts do not depend on how busy the machine was, which\n"
        "makes --count-threshold a steady gate for a CI job.",
    .examples =
        "blockpipe diff main.nettrace branch.nettrace --flamegraph diff.html\n"
        "blockpipe diff main.nettrace branch.nettrace --count-threshold 1\n"
        "blockpipe diff a.nettrace b.nettrace --measure alloc_bytes --measure-threshold 10\n"
        "blockpipe diff monday.nettrace today.nettrace --per handle_request",
    .run = run,
};
