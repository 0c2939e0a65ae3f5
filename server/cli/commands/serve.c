#include <inttypes.h>
#include <malloc.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "server/cli/guard_options.h"
#include "server/cli/stop_requests.h"
#include "server/cli/trace_input.h"
#include "server/support/format.h"
#include "server/web/server.h"
#include "transport/websocket_listener.h"

#define DEFAULT_PORT 8088
#define PORT_NOT_GIVEN UINT64_MAX
#define DEFAULT_MAX_SIZE_BYTES (UINT64_C(1) << 30)
#define DEFAULT_MAX_TOTAL_SIZE_BYTES (UINT64_C(8) << 30)

typedef struct {
    const char *bind;
    uint64_t port;
    int counts;
    cli_guard guard;
    cli_sources sources;
    web_options options;
    uv_loop_t loop;
    signal_set signals;
    web_server *server;
} serve_state;

static void add_options(cli_parser *parser, serve_state *self)
{
    cli_add(parser,
            (cli_option){"port", .value_name = "N", .count = &self->port, .most = UINT16_MAX,
                         .help = "the port; 0 takes a free one (default: 8088 if free)"});
    cli_add(parser, (cli_option){"bind", .value_name = "ADDRESS", .text = &self->bind,
                                 .help = "the IP address to listen on (default 127.0.0.1)"});
    cli_add(parser, (cli_option){"folder", .value_name = "DIR", .text = &self->options.folder,
                                 .help = "keep recordings here, also across restarts"});
    cli_add(parser, (cli_option){"auto-attach", .flag = &self->options.auto_attach,
                                 .help = "record every provider from the moment it connects"});
    cli_add(parser, (cli_option){"max-size", .value_name = "SIZE",
                                 .size_bytes = &self->options.max_size_bytes, .least = 1024,
                                 .help = "stop a recording at this size (default 1G)"});
    cli_add(parser, (cli_option){"max-total-size", .value_name = "SIZE",
                                 .size_bytes = &self->options.max_total_size_bytes, .least = 1024,
                                 .help = "stop when all recordings reach this size (default 8G)"});
    cli_add(parser, (cli_option){"interval", 0, "TIME", "time between samples (default: 1ms)",
                                 .duration_ns = &self->options.session.interval_ns, .least = 1});
    cli_add(parser,
            (cli_option){"counts", 0, "MODE", "none, calls or blocks (default: the host's choice)",
                         .choice = &self->counts, .choices = profile_counts_names});
    cli_add_sources(parser, &self->sources);
    cli_add_guard(parser, &self->guard);
}

/* Each provider that is recorded takes three descriptors. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static int listen_on(serve_state *self, uint64_t port, bp_error *error)
{
    bool needs_brackets = strchr(self->bind, ':') && self->bind[0] != '[';
    char *address =
        format_text(needs_brackets ? "tcp://[%s]:%" PRIu64 : "tcp://%s:%" PRIu64, self->bind, port);
    self->options.address = address;
    int status = web_server_create(&self->loop, &self->options, &self->server, error);
    if (status == UV_EADDRINUSE)
        bp_fail(error, status, "port %" PRIu64 " is in use; choose another with --port", port);
    bp_free(NULL, address);
    return status;
}

static int start_listening(serve_state *self, bp_error *error)
{
    if (self->port != PORT_NOT_GIVEN)
        return listen_on(self, self->port, error);
    int status = listen_on(self, DEFAULT_PORT, error);
    return status == UV_EADDRINUSE ? listen_on(self, 0, error) : status;
}

static void announce(const bp_http_server *http, const char *folder)
{
    const bp_http_guard *guard = &bp_http_server_options(http)->guard;
    bp_buffer token = {0}, url = {0};
    bp_http_put_encoded(&token, guard->token);
    printf("http://%s/?token=%s\n", bp_http_server_listener(http)->address, bp_buffer_text(&token));
    fflush(stdout);
    bp_websocket_put_url(&url, http, WEB_PROVIDER_PATH);
    cli_note("Open that address in a browser. Providers connect to %s", bp_buffer_text(&url));
    if (guard->exposed)
        cli_warn("other machines can reach this port, and its traffic is not encrypted");
    if (folder)
        cli_note("Ctrl+C stops the server. Recordings stay in %s.", folder);
    else
        cli_note(
            "Ctrl+C stops the server and discards what was not downloaded; --folder keeps it.");
    bp_buffer_fini(&token);
    bp_buffer_fini(&url);
}

static void on_stop_signal(void *loop, int signal_number)
{
    (void)signal_number;
    uv_stop(loop);
}

/* In the end the signals end the process again, should a worker be slow to finish. */
static int serve(serve_state *self, const char *path, bp_error *error)
{
    cli_check(start_listening(self, error), error);
    int status = path ? web_server_open_file(self->server, path, error) : 0;
    if (status == 0) {
        cli_catch_stop_signals(&self->signals, &self->loop, on_stop_signal, &self->loop);
        announce(web_server_http(self->server), self->options.folder);
        uv_run(&self->loop, UV_RUN_DEFAULT);
        signal_set_close(&self->signals);
    }
    web_server_destroy(self->server);
    return status;
}

static int run(cli_parser *parser)
{
    serve_state self = {.bind = "127.0.0.1",
                        .port = PORT_NOT_GIVEN,
                        .counts = -1,
                        .options.max_size_bytes = DEFAULT_MAX_SIZE_BYTES};
    add_options(parser, &self);
    if (!cli_parse(parser, 0, 1))
        return CLI_SUCCESS;
    cli_check_sources(parser, &self.sources);
    cli_check_guard(parser, &self.guard);
    self.options.http = self.guard.http;
    self.options.sources = self.sources.paths;
    if (self.options.max_total_size_bytes == 0)
        self.options.max_total_size_bytes =
            MAX(self.options.max_size_bytes, DEFAULT_MAX_TOTAL_SIZE_BYTES);
    if (self.counts >= 0)
        live_choose_counts(&self.options.session, (profile_counts)self.counts);
    raise_descriptor_limit();
#ifdef M_ARENA_MAX
    /* Or with glibc each worker would keep the memory of a whole profile, and each refresh would
     * leave holes where the arrays of the last one were. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
#endif

    int status = uv_loop_init(&self.loop);
    if (status < 0)
        return cli_fail("cannot start: %s", uv_strerror(status));
    bp_error error;
    status = serve(&self, parser->operands.count ? parser->operands.items[0] : NULL, &error);
    uv_run(&self.loop, UV_RUN_DEFAULT);
    uv_loop_close(&self.loop);
    return status < 0 ? cli_fail("%s", error.message) : CLI_SUCCESS;
}

const cli_command serve_command = {
    .name = "serve",
    .summary = "watch processes and traces in a web page",
    .usage = "[FILE] [--port N]",
    .description =
        "Serves a page that attaches to local processes and connected providers, shows\n"
        "their profiles live, and opens trace files. It first prints the page's address,\n"
        "which holds the access token. Providers connect by WebSocket to /diagnostics,\n"
        "and /debug/pprof/profile?seconds=N&pid=P answers scrapers.",
    .examples = "blockpipe serve --folder ~/profiles\n"
                "blockpipe serve app.nettrace --source-root ~/src/app\n"
                "blockpipe serve --port 8088 --token-file token.txt",
    .run = run,
};
