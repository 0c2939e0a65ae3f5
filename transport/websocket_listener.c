#include "transport/websocket_listener.h"

#include "transport/websocket.h"
#include "transport/websocket_handshake.h"

typedef struct {
    bp_listener listener;
    bp_http_server *server;
    bp_accept_handler on_accept;
    void *user;
    bp_buffer path, url;
} websocket_listener;

bp_stream *bp_websocket_accept(const bp_http_request *request)
{
    if (!bp_http_admit(request, BP_HTTP_PROVIDER))
        return NULL;
    bp_buffer response = {0};
    bp_stream *stream = NULL;
    bp_http_refusal refusal = bp_handshake_put_response(&response, request->head);
    if (refusal.status != 0) {
        bp_http_refuse(request->server, request->stream, refusal);
    } else {
        bp_stream_write(request->stream, response.bytes, response.size);
        bp_websocket_adopt(bp_uv_transport(bp_http_server_loop(request->server)), request->stream,
                           request->rest.next, request->rest.left,
                           bp_http_server_options(request->server)->patience_ms, &stream);
    }
    bp_buffer_fini(&response);
    return stream;
}

void bp_websocket_put_url(bp_buffer *url, const bp_http_server *server, const char *path)
{
    const bp_http_guard *guard = &bp_http_server_options(server)->guard;
    bp_buffer_printf(url, "ws://%s%s", bp_http_server_listener(server)->address, path);
    if (guard->exposed)
        bp_buffer_printf(url, "?token=%s", bp_http_provider_token(guard->token).text);
}

static void on_request(void *user, const bp_http_request *request)
{
    websocket_listener *self = user;
    if (self->path.size > 1 && !bp_http_path_is(request->head, bp_buffer_text(&self->path))) {
        bp_http_refuse(request->server, request->stream,
                       (bp_http_refusal){404, "no such path; use the one given to --listen", NULL});
        return;
    }
    bp_stream *stream = bp_websocket_accept(request);
    if (stream)
        self->on_accept(self->user, stream);
}

static void destroy(bp_listener *listener)
{
    websocket_listener *self = (websocket_listener *)listener;
    bp_http_server_destroy(self->server);
    bp_buffer_fini(&self->path);
    bp_buffer_fini(&self->url);
    bp_free(NULL, self);
}

int bp_websocket_listen(struct uv_loop_s *loop, const char *address, const bp_http_options *options,
                        bp_accept_handler on_accept, void *user, bp_listener **listener,
                        bp_error *error)
{
    bp_address parsed;
    int status = bp_address_parse(address, &parsed, error);
    if (status != 0)
        return status;
    websocket_listener *self = bp_allocate(NULL, sizeof *self);
    *self = (websocket_listener){.on_accept = on_accept, .user = user};
    status = bp_http_server_create(address, loop, options ? options : &(bp_http_options){0},
                                   on_request, self, &self->server, error);
    if (status != 0) {
        destroy(&self->listener);
        return status;
    }
    bp_buffer_put(&self->path, parsed.path, strcspn(parsed.path, "?"));
    bp_websocket_put_url(&self->url, self->server, bp_buffer_text(&self->path));
    const bp_listener *socket = bp_http_server_listener(self->server);
    self->listener =
        (bp_listener){destroy, bp_buffer_text(&self->url), socket->port, socket->is_local};
    *listener = &self->listener;
    return 0;
}
