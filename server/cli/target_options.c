#include "server/cli/target_options.h"

#include "server/support/units.h"

#define SHORTEST_INTERVAL_NS 10000
#define MAX_BUFFER_MEGABYTES 65536

static void add_session_options(cli_parser *parser, cli_target *target)
{
    target->counts = -1;
    cli_add(parser, (cli_option){"duration", 'd', "TIME", "stop after this long, such as 10s or 2m",
                                 .duration_ns = &target->duration_ns, .least = NS_PER_MS});
    cli_add(parser, (cli_option){"interval", 0, "TIME", "time between samples (default: 1ms)",
                                 .duration_ns = &target->session.interval_ns,
                                 .least = SHORTEST_INTERVAL_NS, .most = 60 * NS_PER_SECOND});
    cli_add(parser,
            (cli_option){"counts", 0, "MODE", "none, calls or blocks (default: the host's choice)",
                         .choice = &target->counts, .choices = live_counts_names});
    cli_add(parser, (cli_option){"filter", 0, "GLOB", "count only functions or modules that match",
                                 .texts = &target->filters});
    cli_add(parser, (cli_option){"providers", 0, "LIST", "more events, in dotnet-trace's syntax",
                                 .texts = &target->providers});
    cli_add(parser, (cli_option){"buffersize", 0, "MB", "the process's buffer (default: 256)",
                                 .count = &target->buffer_megabytes, .least = 1,
                                 .most = MAX_BUFFER_MEGABYTES});
}

void cli_add_target(cli_parser *parser, cli_target *target)
{
    cli_add(parser, (cli_option){"pid", 'p', "PID", "attach to this process", .count = &target->pid,
                                 .least = 1, .most = INT32_MAX});
    cli_add(parser, (cli_option){"name", 'n', "NAME", "the process with this program or script",
                                 .text = &target->name});
    cli_add(parser, (cli_option){"socket", 0, "PATH", "attach to whoever listens on this socket",
                                 .text = &target->socket});
    cli_add(parser,
            (cli_option){"listen", 0, "ADDRESS", "await a process on a path, HOST:PORT or ws://",
                         .text = &target->listen});
    add_session_options(parser, target);
    cli_add(parser,
            (cli_option){"keep-tty", .flag = &target->keep_tty,
                         .help = "let a launched command open /dev/tty, as sudo and ssh do; "
                                 "Ctrl+C may then cut the trace"});
    cli_add_guard(parser, &target->guard);
}

bool cli_target_is_given(const cli_parser *parser, const cli_target *target)
{
    return target->pid || target->name || target->socket || target->listen || parser->launch;
}

static int check_choice(const cli_parser *parser, const cli_target *target)
{
    int awaited = (target->listen != NULL) + (target->launch != NULL);
    int attached = (target->pid != 0) + (target->socket != NULL) + (target->name && !awaited);
    uint64_t port = 0;
    if (target->listen && strlen(target->listen) <= strlen("65535") &&
        units_parse_count(target->listen, &port))
        return cli_wrong_usage(parser, "write --listen 127.0.0.1:%s for a port, or ./%s for a path",
                               target->listen, target->listen);
    if (awaited + attached == 1)
        return CLI_SUCCESS;
    return cli_wrong_usage(parser,
                           "give %s target: -p PID, --name NAME, --socket PATH, --listen ADDRESS "
                           "or -- COMMAND",
                           awaited + attached == 0 ? "a" : "only one");
}

static int check_request(const cli_parser *parser, const cli_target *target)
{
    bp_buffer message = {0};
    bp_error error;
    int status = live_put_request(&target->session, false, &message, &error);
    bp_buffer_fini(&message);
    return status == 0 ? CLI_SUCCESS : cli_wrong_usage(parser, "%s", error.message);
}

bool cli_check_target(cli_parser *parser, cli_target *target)
{
    live_options *session = &target->session;
    target->launch = parser->launch;
    if (target->counts >= 0)
        session->counts = (live_counts)(LIVE_COUNTS_NONE + target->counts);
    session->filters = target->filters.items;
    session->filter_count = target->filters.count;
    session->providers = target->providers.items;
    session->provider_count = target->providers.count;
    session->buffer_megabytes = (uint32_t)target->buffer_megabytes;
    session->launched = target->launch != NULL;
    parser->status = check_choice(parser, target);
    if (parser->status == CLI_SUCCESS)
        parser->status = check_request(parser, target);
    return parser->status == CLI_SUCCESS && cli_check_guard(parser, &target->guard);
}
