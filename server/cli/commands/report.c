#include "server/cli/trace_input.h"
#include "server/report/report_json.h"

static int run(cli_parser *parser)
{
    bool as_json = false;
    profile_selection selection = {0};
    cli_add(parser, (cli_option){"json", .flag = &as_json, .help = "print every function as JSON"});
    cli_add_selection(parser, &selection);
    if (!cli_parse(parser, 1, 1) || !cli_check_selection(parser, &selection))
        return parser->status;
    trace_file *file = cli_open_trace(parser->operands.items[0], &selection, false);
    if (!file)
        return CLI_FAILURE;
    json_writer json = {.stream = stdout};
    json_begin_object(&json, NULL);
    report_put_json(&json, trace_file_profile(file));
    json_end_object(&json);
    putchar('\n');
    trace_file_close(file);
    return CLI_SUCCESS;
}

const cli_command report_command = {.name = "report",
                                    .summary = "show where time went and what ran",
                                    .usage = "FILE [OPTION]...",
                                    .description = "Prints a trace's profile.\n",
                                    .examples = "blockpipe report app.nettrace --json\n",
                                    .run = run};
