#include "server/web/server.h"

#include "server/web/routes.h"
#include "transport/websocket_listener.h"

/* Exactly one of the two functions is set. The second kind takes the parameter `recording`. */
typedef struct {
    enum http_method method;
    const char *path;
    web_route *handle;
    web_recording_route *handle_recording;
} route;

/* All of these need the token. */
static const route routes[] = {
    {HTTP_GET, "/", web_get_page, NULL},
    {HTTP_GET, "/debug/pprof/profile", web_get_samples, NULL},
    {HTTP_GET, "/debug/pprof/executions", web_get_executions, NULL},
    {HTTP_GET, "/debug/pprof/heap", web_get_memory, NULL},
    {HTTP_GET, "/debug/pprof/allocs", web_get_memory, NULL},
    {HTTP_GET, "/api/processes", web_get_processes, NULL},
    {HTTP_GET, "/api/state", web_get_state, NULL},
    {HTTP_POST, "/api/attach", web_post_attach, NULL},
    {HTTP_POST, "/api/open", web_post_trace, NULL},
    {HTTP_POST, "/api/stop", NULL, web_post_stop},
    {HTTP_POST, "/api/discard", NULL, web_post_discard},
    {HTTP_POST, "/api/restore", NULL, web_post_restore},
    {HTTP_GET, "/api/view", NULL, web_get_view},
    {HTTP_GET, "/api/function", NULL, web_get_function},
    {HTTP_GET, "/api/heap", NULL, web_get_heap},
    {HTTP_GET, "/api/download", NULL, web_get_download},
};

static const route *find_route(const bp_http_head *head)
{
    for (size_t index = 0; index < BP_COUNT_OF(routes); index++)
        if (bp_http_path_is(head, routes[index].path))
            return &routes[index];
    return NULL;
}

static void follow_recording_route(web_call *call, web_recording_route *handle)
{
    uint64_t id = 0;
    if (!web_count_parameter(call, "recording", &id))
        return;
    web_recording *recording = web_find_recording(call->server, id);
    if (recording && (!recording->facts.is_discarded || handle == web_post_restore))
        handle(call, recording);
    else
        web_fail(call, 404, "there is no such recording; it may have been discarded");
}

static void accept_provider(web_server *server, const bp_http_request *request)
{
    bp_stream *stream = bp_websocket_accept(request);
    if (stream)
        live_hub_adopt(server->hub, stream, bp_http_header(request->head, "Origin"));
}

/* The page takes the token out of its address and keeps it, so a reload comes without one. */
static bool is_reload(const web_server *server, const bp_http_head *head)
{
    const bp_http_guard *guard = &bp_http_server_options(server->http)->guard;
    const char *accepted = bp_http_header(head, "Accept");
    return head->parser.method == HTTP_GET && accepted && strstr(accepted, "text/html") &&
           bp_http_guard_check(guard, head, BP_HTTP_VIEWER).status == 401;
}

static void on_request(void *user, const bp_http_request *request)
{
    web_server *server = user;
    if (bp_http_path_is(request->head, WEB_PROVIDER_PATH)) {
        accept_provider(server, request);
        return;
    }
    const route *found = find_route(request->head);
    if (found && found->handle == web_get_page && is_reload(server, request->head)) {
        web_offer_page(web_call_create(server, request));
        return;
    }
    if (!bp_http_admit(request, found ? BP_HTTP_VIEWER : BP_HTTP_ANYONE))
        return;
    web_call *call = web_call_create(server, request);
    enum http_method method = found ? found->method : HTTP_GET;
    if (request->head->parser.method != method)
        web_fail(call, 405, "use %s here", http_method_str(method));
    else if (!found)
        web_get_asset(call);
    else if (server->calls.count > WEB_MAX_CALLS)
        web_fail(call, 503, "%d requests are under way; try again later", WEB_MAX_CALLS);
    else if (found->handle)
        found->handle(call);
    else
        follow_recording_route(call, found->handle_recording);
}

int web_server_create(uv_loop_t *loop, const web_options *options, web_server **server,
                      bp_error *error)
{
    web_server *self = bp_allocate(NULL, sizeof *self);
    *self = (web_server){.loop = loop, .options = *options, .folder = -1};
    self->hub =
        live_hub_create(loop, &(live_hub_handlers){.on_arrival = web_on_arrival, .user = self});
    int status = bp_http_server_create(options->address, loop, &options->http, on_request, self,
                                       &self->http, error);
    if (status == 0)
        status = web_load_recordings(self, error);
    if (status == 0)
        *server = self;
    else
        web_server_destroy(self);
    return status;
}

void web_server_destroy(web_server *server)
{
    while (server->calls.count > 0)
        web_call_abandon(server->calls.items[0]);
    web_close_recordings(server);
    live_hub_destroy(server->hub);
    bp_http_server_destroy(server->http);
    bp_array_fini(&server->calls);
    bp_free(NULL, server);
}

const bp_http_server *web_server_http(const web_server *server)
{
    return server->http;
}
