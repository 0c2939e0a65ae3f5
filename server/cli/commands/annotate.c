#include "server/cli/trace_input.h"
#include "server/report/annotation.h"

static int run(cli_parser *parser)
{
    profile_selection selection = {0};
    cli_sources sources = {0};
    bool shows_idle = false;
    cli_add_idle(parser, &shows_idle);
    cli_add_sources(parser, &sources);
    cli_add_selection(parser, &selection);
    if (!cli_parse(parser, 1, 2))
        return CLI_SUCCESS;
    cli_check_selection(parser, &selection);
    cli_check_sources(parser, &sources);
    selection.folds_idle = !shows_idle && profile_selection_may_fold_idle(&selection);
    trace_file *file = cli_open_trace(parser->operands.items[0], &selection, false);
    annotation_options options = {.name =
                                      parser->operands.count > 1 ? parser->operands.items[1] : NULL,
                                  .sources = &sources.paths,
                                  .on_warning = cli_show_warning};
    bp_error error;
    cli_check(annotation_print(stdout, trace_file_profile(file), &options, &error), &error);
    trace_file_close(file);
    return CLI_SUCCESS;
}

const cli_command annotate_command = {
    .name = "annotate",
    .summary = "show source with counts and time by line",
    .usage = "FILE [NAME] [OPTION]...",
    .description =
        "Prints source with how often each line ran and its share of the time; ##### marks\n"
        "a line that never ran. NAME is a function or a file, with * and ? as wildcards.\n"
        "Without it, every file in which something ran is shown, the hottest first.",
    .examples = "blockpipe annotate app.nettrace\n"
                "blockpipe annotate app.nettrace fib\n"
                "blockpipe annotate app.nettrace parser.lua --path-map /srv/app=.",
    .run = run};
