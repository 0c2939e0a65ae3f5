#include "server/cli/command.h"
#include "server/live/launch.h"

static int run(cli_parser *parser)
{
    int counts = -1;
    cli_add(parser, (cli_option){"counts", 0, "MODE",
                                 "what a session may count, where that must be "
                                 "known at the start, as in LuaJIT",
                                 .choice = &counts, .choices = profile_counts_names});
    if (!cli_parse(parser, 0, 0))
        return CLI_SUCCESS;
    if (!parser->launch)
        cli_wrong_usage(parser, "give the command to run after --");
    live_options session = {0};
    if (counts >= 0)
        live_choose_counts(&session, (profile_counts)counts);
    live_environment variables;
    bp_error error;
    live_environment_init(&variables);
    live_environment_count(&variables, &session);
    if (live_environment_inject(&variables, &error) == 0)
        live_become(parser->launch, &variables, &error);
    cli_give_up(cli_fail("%s", error.message));
}

const cli_command run_command = {
    .name = "run",
    .summary = "run a Python or Lua program so that it can be attached to",
    .usage = "[--counts MODE] -- COMMAND [ARG]...",
    .description =
        "Becomes the command, with the same pid, streams and exit status. Each Python\n"
        "and Lua in it or below it gets a provider, which does nothing until 'collect',\n"
        "'top' or 'stack' attaches. .NET needs no such start.",
    .examples = "blockpipe run -- gunicorn app:app\n"
                "blockpipe run -- lua5.4 server.lua",
    .launches = true,
    .run = run,
};
