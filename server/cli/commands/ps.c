#include "server/cli/command.h"
#include "server/live/process_list.h"

static int run(cli_parser *parser)
{
    bool json = false;
    cli_add(parser, (cli_option){"json", .flag = &json, .help = "print a JSON array"});
    if (!cli_parse(parser, 0, 0))
        return CLI_SUCCESS;
    live_processes processes = {0};
    live_list_processes(&processes);
    if (json)
        live_print_processes_json(&processes);
    else if (processes.count > 0)
        live_print_processes(&processes);
    else
        cli_note("No process to attach to. Start one with blockpipe-lua, blockpipe-python, "
                 "blockpipe-mono or dotnet.");
    live_processes_fini(&processes);
    return CLI_SUCCESS;
}

const cli_command ps_command = {
    .name = "ps",
    .summary = "list the processes that can be attached to",
    .usage = "[--json]",
    .description = "Lists the interpreters with a provider and the .NET processes that you may\n"
                   "attach to, including those in containers. It connects to none of them.",
    .examples = "blockpipe ps\n"
                "blockpipe ps --json",
    .run = run,
};
