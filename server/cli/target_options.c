#include "server/cli/target_options.h"

#include "server/support/units.h"

#define SHORTEST_INTERVAL_NS 10000
#define MAX_BUFFER_MEGABYTES 65536

static void add_session_options(cli_parser *parser, cli_target *target)
{
    static const char *const clocks[] = {"wall", "cpu", NULL};
    cli_add(parser, (cli_option){"duration", 'd', "TIME", "stop after this long, such as 10s or 2m",
                                 .duration_ns = &target->recorder.duration_ns, .least = NS_PER_MS});
    cli_add(parser, (cli_option){"interval", 0, "TIME", "time between samples (default: 1ms)",
                                 .duration_ns = &target->recorder.session.interval_ns,
                                 .least = SHORTEST_INTERVAL_NS, .most = 60 * NS_PER_SECOND});
    cli_add(parser, (cli_option){"clock", 0, "CLOCK", "wall (default), or cpu to leave waiting out",
                                 .choice = &target->clock, .choices = clocks});
    cli_add(parser, (cli_option){"counts", 0, "MODE",
                                 "none, calls, blocks or covered; else the host chooses",
                                 .choice = &target->counts, .choices = profile_counts_names});
    cli_add(parser, (cli_option){"memory", .flag = &target->recorder.session.memory,
                                 .help = "also sample allocations, and see which stay alive"});
    cli_add(parser, (cli_option){"filter", 0, "GLOB", "count only functions or modules that match",
                                 .texts = &target->filters});
    cli_add(parser, (cli_option){"providers", 0, "LIST", "more events, in dotnet-trace's syntax",
                                 .texts = &target->providers});
    cli_add(parser, (cli_option){"buffersize", 0, "MB", "the process's buffer (default: 256)",
                                 .count = &target->buffer_megabytes, .least = 1,
                                 .most = MAX_BUFFER_MEGABYTES});
}

void cli_add_processes(cli_parser *parser, cli_target *target)
{
    live_choice *choice = &target->recorder.choice;
    target->counts = -1;
    cli_add(parser, (cli_option){"pid", 'p', "PID", "attach to this process; may be repeated",
                                 .counts = &target->pids, .least = 1, .most = INT32_MAX});
    cli_add(parser, (cli_option){"name", 'n', "NAME", "the process with this program or script",
                                 .text = &choice->name});
    cli_add(parser, (cli_option){"socket", 0, "PATH", "attach to whoever listens on this socket",
                                 .text = &choice->socket});
    cli_add(parser,
            (cli_option){"listen", 0, "ADDRESS", "await a process on a path, HOST:PORT or ws://",
                         .text = &choice->listen});
    cli_add(parser, (cli_option){"children", .flag = &choice->children,
                                 .help = "take in all descendants, also later ones"});
    cli_add(parser, (cli_option){"inject", .flag = &choice->inject,
                                 .help = "load the provider into a Python or Lua that has none"});
    cli_add(parser,
            (cli_option){"keep-tty", .flag = &target->keep_tty,
                         .help = "let a launched command open /dev/tty, as sudo and ssh do; "
                                 "Ctrl+C may then cut the trace"});
    cli_add_guard(parser, &target->guard);
}

void cli_add_target(cli_parser *parser, cli_target *target)
{
    cli_add_processes(parser, target);
    add_session_options(parser, target);
}

bool cli_target_is_given(const cli_parser *parser, const cli_target *target)
{
    const live_choice *choice = &target->recorder.choice;
    return target->pids.count > 0 || choice->name || choice->socket || choice->listen ||
           parser->launch;
}

static void check_choice(const cli_parser *parser, const live_choice *choice)
{
    int awaited = (choice->listen != NULL) + (choice->command != NULL);
    int attached = (choice->pids != NULL) + (choice->socket != NULL) + (choice->name && !awaited);
    uint64_t port = 0;
    if (choice->listen && strlen(choice->listen) <= strlen("65535") &&
        units_parse_count(choice->listen, &port))
        cli_wrong_usage(parser, "write --listen 127.0.0.1:%s for a port, or ./%s for a path",
                        choice->listen, choice->listen);
    if (awaited + attached != 1)
        cli_wrong_usage(parser,
                        "give %s target: -p PID, --name NAME, --socket PATH, --listen "
                        "ADDRESS or -- COMMAND",
                        awaited + attached == 0 ? "a" : "only one");
    if (choice->children && (choice->listen || choice->socket))
        cli_wrong_usage(parser, "--children needs -p, --name or a command to start");
    if (choice->inject && !choice->command && !choice->pids)
        cli_wrong_usage(parser, "--inject needs -p or a command to start");
}

static void check_request(const cli_parser *parser, const live_options *session)
{
    bp_buffer message = {0};
    bp_error error;
    if (live_put_request(session, LIVE_TO_PROVIDER, &message, &error) != 0)
        cli_wrong_usage(parser, "%s", error.message);
    bp_buffer_fini(&message);
}

void cli_check_target(const cli_parser *parser, cli_target *target)
{
    live_options *session = &target->recorder.session;
    live_choice *choice = &target->recorder.choice;
    choice->command = parser->launch;
    choice->pids = target->pids.items;
    choice->pid_count = target->pids.count;
    choice->http = &target->guard.http;
    if (choice->children || choice->pid_count > 1)
        target->recorder.grouping = LIVE_ALL_JOINTLY;
    session->cpu_clock = target->clock != 0;
    if (target->counts >= 0)
        live_choose_counts(session, (profile_counts)target->counts);
    session->filters = target->filters.items;
    session->filter_count = target->filters.count;
    session->providers = target->providers.items;
    session->provider_count = target->providers.count;
    session->buffer_megabytes = (uint32_t)target->buffer_megabytes;
    check_choice(parser, choice);
    check_request(parser, session);
    cli_check_guard(parser, &target->guard);
}
