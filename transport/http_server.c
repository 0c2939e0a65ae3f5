#include "transport/http_server.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

#include "base/array.h"

#define FILE_PIECE_BYTES 65536
/* A response may stall this many times longer than a request. */
#define RESPONSE_PATIENCE_FACTOR 6
#define SWEEPS_PER_PATIENCE 10

/* Either its request is still arriving, or its response is going out. */
typedef struct {
    bp_http_server *server;
    bp_stream *stream;
    unsigned sweeps_left;
    bool responding;
    bp_http_head head;
    FILE *file;
    size_t file_size, file_sent;
} connection;

struct bp_http_server {
    bp_listener *listener;
    bp_http_options options;
    bp_http_token token;
    bp_http_handler on_request;
    void *user;
    uv_timer_t sweep;
    BP_ARRAY(connection *) connections; /* the oldest first */
};

/* Frees the connection, and gives its stream to the caller. */
static bp_stream *release(connection *self)
{
    bp_http_server *server = self->server;
    connection **items = server->connections.items;
    size_t index = 0;
    while (items[index] != self)
        index++;
    memmove(items + index, items + index + 1,
            (--server->connections.count - index) * sizeof(connection *));
    if (server->connections.count == 0)
        uv_timer_stop(&server->sweep);
    bp_stream *stream = self->stream;
    bp_stream_set_handlers(stream, &(bp_stream_handlers){0}, NULL);
    if (self->file)
        fclose(self->file);
    bp_http_head_fini(&self->head);
    bp_free(NULL, self);
    return stream;
}

static void on_end(void *user, int status)
{
    (void)status;
    bp_stream_destroy(release(user));
}

/* It counts sweeps and not time, so that nobody is dropped because this process was held up. */
static void on_sweep(uv_timer_t *timer)
{
    static const bp_http_refusal too_slow = {408, "no whole request came in time", NULL};
    bp_http_server *server = timer->data;
    for (size_t index = 0; index < server->connections.count;) {
        connection *self = server->connections.items[index];
        if (self->sweeps_left-- > 0)
            index++;
        else if (self->responding)
            bp_stream_destroy(release(self));
        else
            bp_http_refuse(server, release(self), too_slow);
    }
}

static void extend_deadline(connection *self)
{
    self->sweeps_left = SWEEPS_PER_PATIENCE * (self->responding ? RESPONSE_PATIENCE_FACTOR : 1);
}

static connection *hold(bp_http_server *server, bp_stream *stream, bool responding)
{
    connection *self = bp_allocate(NULL, sizeof *self);
    *self = (connection){.server = server, .stream = stream, .responding = responding};
    bp_http_head_init(&self->head, HTTP_REQUEST, NULL);
    extend_deadline(self);
    *bp_array_push(&server->connections) = self;
    uint64_t period_ms = server->options.patience_ms / SWEEPS_PER_PATIENCE + 1;
    if (server->connections.count == 1)
        uv_timer_start(&server->sweep, on_sweep, period_ms, period_ms);
    return self;
}

static void send_more(void *user)
{
    connection *self = user;
    uint8_t piece[FILE_PIECE_BYTES];
    extend_deadline(self);
    while (self->file_sent < self->file_size) {
        if (bp_stream_queued_bytes(self->stream) > 0)
            return;
        size_t left = self->file_size - self->file_sent;
        ssize_t size = pread(fileno(self->file), piece, left < sizeof piece ? left : sizeof piece,
                             (off_t)self->file_sent);
        if (size <= 0 || bp_stream_write(self->stream, piece, (size_t)size) < 0)
            break;
        self->file_sent += (size_t)size;
    }
    bp_stream_finish(self->stream);
}

void bp_http_respond(bp_http_server *server, bp_stream *stream, const bp_http_response *response)
{
    static const bp_stream_handlers handlers = {.on_drain = send_more, .on_end = on_end};
    connection *self = hold(server, stream, true);
    size_t size = response->size;
    struct stat facts;
    self->file = response->file;
    if (self->file && fstat(fileno(self->file), &facts) == 0)
        size = self->file_size = (size_t)facts.st_size;
    bp_buffer bytes = {0};
    bp_buffer_printf(&bytes,
                     "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n"
                     "Connection: close\r\nCache-Control: no-store\r\n"
                     "X-Content-Type-Options: nosniff\r\n%s\r\n",
                     response->status, http_status_str((enum http_status)response->status),
                     response->type, size, response->headers ? response->headers : "");
    bp_buffer_put(&bytes, response->body, response->size);
    bp_stream_set_handlers(stream, &handlers, self);
    bp_stream_pause(stream, false);
    bp_stream_write(stream, bytes.bytes, bytes.size);
    bp_buffer_fini(&bytes);
    send_more(self);
}

void bp_http_refuse(bp_http_server *server, bp_stream *stream, bp_http_refusal refusal)
{
    bp_buffer body = {0}, headers = {0};
    bp_buffer_printf(&body, "%s\n", refusal.reason);
    /* Only with this header does `go tool pprof` show the reason. */
    bp_buffer_printf(&headers, "X-Go-Pprof: 1\r\n%s", refusal.headers ? refusal.headers : "");
    bp_http_respond(server, stream,
                    &(bp_http_response){refusal.status, "text/plain; charset=utf-8",
                                        bp_buffer_text(&headers), body.bytes, body.size, NULL});
    bp_buffer_fini(&body);
    bp_buffer_fini(&headers);
}

bool bp_http_admit(const bp_http_request *request, bp_http_role role)
{
    const bp_http_options *options = &request->server->options;
    bp_http_refusal refusal = bp_http_guard_check(&options->guard, request->head, role);
    if (refusal.status == 0)
        return true;
    if (options->on_refusal)
        options->on_refusal(options->user, request->head, &refusal);
    bp_http_refuse(request->server, request->stream, refusal);
    return false;
}

static void on_data(void *user, const uint8_t *bytes, size_t size)
{
    static const bp_http_refusal too_large = {431, "the request's head is over 16 KiB", NULL};
    static const bp_http_refusal malformed = {400, "this is no HTTP/1 request", NULL};
    connection *self = user;
    bp_http_server *server = self->server;
    bp_cursor input = bp_cursor_over(bytes, size);
    int status = bp_http_head_read(&self->head, &input);
    if (status < 0) {
        bp_http_refuse(server, release(self), status == -E2BIG ? too_large : malformed);
    } else if (self->head.complete) {
        bp_http_head head = self->head;
        self->head = (bp_http_head){0};
        server->on_request(server->user, &(bp_http_request){server, release(self), &head, input});
        bp_http_head_fini(&head);
    }
}

/* The oldest of those that have not sent a request, if there is one. */
static connection *least_promising(const bp_http_server *server)
{
    for (size_t index = 0; index < server->connections.count; index++)
        if (!server->connections.items[index]->responding)
            return server->connections.items[index];
    return server->connections.items[0];
}

static void on_accept(void *user, bp_stream *stream)
{
    static const bp_stream_handlers handlers = {.on_data = on_data, .on_end = on_end};
    bp_http_server *server = user;
    if (server->connections.count >= BP_HTTP_MAX_WAITING)
        bp_stream_destroy(release(least_promising(server)));
    bp_stream_set_handlers(stream, &handlers, hold(server, stream, false));
}

static int complete_options(bp_http_server *server, bp_error *error)
{
    bp_http_options *options = &server->options;
    if (options->patience_ms == 0)
        options->patience_ms = BP_HTTP_PATIENCE_MS;
    options->guard.exposed = !server->listener->is_local;
    if (options->guard.token)
        return 0;
    options->guard.token = server->token.text;
    int status = bp_http_token_create(&server->token);
    return status < 0 ? bp_fail(error, status, "cannot make a token: %s", uv_strerror(status)) : 0;
}

int bp_http_server_create(const char *address, struct uv_loop_s *loop,
                          const bp_http_options *options, bp_http_handler on_request, void *user,
                          bp_http_server **server, bp_error *error)
{
    bp_http_server *self = bp_allocate(NULL, sizeof *self);
    *self = (bp_http_server){.options = *options, .on_request = on_request, .user = user};
    uv_timer_init(loop, &self->sweep);
    self->sweep.data = self;
    int status =
        bp_socket_listen(bp_uv_transport(loop), address, on_accept, self, &self->listener, error);
    if (status == 0)
        status = complete_options(self, error);
    if (status == 0)
        *server = self;
    else
        bp_http_server_destroy(self);
    return status;
}

static void on_closed(uv_handle_t *handle)
{
    bp_free(NULL, handle->data);
}

void bp_http_server_destroy(bp_http_server *server)
{
    if (!server)
        return;
    while (server->connections.count > 0)
        bp_stream_destroy(release(server->connections.items[0]));
    bp_array_fini(&server->connections);
    bp_listener_destroy(server->listener);
    uv_close((uv_handle_t *)&server->sweep, on_closed);
}

const bp_listener *bp_http_server_listener(const bp_http_server *server)
{
    return server->listener;
}

const bp_http_options *bp_http_server_options(const bp_http_server *server)
{
    return &server->options;
}

struct uv_loop_s *bp_http_server_loop(const bp_http_server *server)
{
    return server->sweep.loop;
}
