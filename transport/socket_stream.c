/* libuv's own streams can raise SIGPIPE and allocate past the host's allocator, so these only let
 * it poll. */
#include <errno.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "base/buffer.h"
#include "transport/socket.h"

#define READ_BYTES 32768
#define READS_PER_TURN 8
#define KEPT_QUEUE_BYTES 65536

typedef struct {
    bp_stream stream;
    bp_transport transport;
    int descriptor;
    uv_poll_t poll;
    uv_idle_t ending; /* brings on_end from the loop */
    uv_getaddrinfo_t lookup;
    uint16_t port;
    unsigned loop_references;
    int polled_events;
    int failure;
    bp_buffer queue;
    size_t sent; /* of the queue */
    bool has_poll, looking_up, connecting, paused, finishing, ended, abandoned;
} socket_stream;

static void on_poll(uv_poll_t *poll, int status, int events);

static void free_stream(socket_stream *self)
{
    bp_buffer_fini(&self->queue);
    bp_free(self->transport.allocator, self);
}

static void release(socket_stream *self)
{
    if (--self->loop_references == 0)
        free_stream(self);
}

static void on_handle_closed(uv_handle_t *handle)
{
    release(handle->data);
}

static size_t queued_bytes(const bp_stream *stream)
{
    const socket_stream *self = (const socket_stream *)stream;
    return self->queue.size - self->sent;
}

static void close_descriptor(socket_stream *self)
{
    if (self->has_poll)
        uv_close((uv_handle_t *)&self->poll, on_handle_closed);
    if (self->descriptor >= 0)
        close(self->descriptor);
    self->has_poll = false;
    self->descriptor = -1;
}

static void end(socket_stream *self, int status)
{
    if (self->ended)
        return;
    self->ended = true;
    uv_idle_stop(&self->ending);
    close_descriptor(self);
    if (self->stream.handlers.on_end)
        self->stream.handlers.on_end(self->stream.user, status);
}

static void receive(socket_stream *self, size_t most_reads)
{
    uint8_t bytes[READ_BYTES];
    for (size_t turn = 0; turn < most_reads && self->has_poll && !self->paused; turn++) {
        ssize_t size = recv(self->descriptor, bytes, sizeof bytes, 0);
        if (size < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        if (size <= 0)
            end(self, size < 0 ? -errno : self->failure);
        else if (self->stream.handlers.on_data && !self->finishing)
            self->stream.handlers.on_data(self->stream.user, bytes, (size_t)size);
    }
}

/* What the peer sent before it went is still delivered. Unread bytes would also turn our own close
 * into a reset, which can cost the peer the end of what we sent. */
static void on_ending(uv_idle_t *idle)
{
    socket_stream *self = idle->data;
    bool peer_is_gone = self->failure == -EPIPE || self->failure == -ECONNRESET;
    receive(self, peer_is_gone ? SIZE_MAX : READS_PER_TURN);
    end(self, self->failure);
}

static void update(socket_stream *self)
{
    if (self->ended)
        return;
    bool has_queue = queued_bytes(&self->stream) > 0;
    bool over = self->failure != 0 || (self->finishing && !has_queue);
    if (over)
        uv_idle_start(&self->ending, on_ending);
    int events = UV_WRITABLE;
    if (!self->connecting)
        events =
            (self->paused || self->finishing ? 0 : UV_READABLE) | (has_queue ? UV_WRITABLE : 0);
    if (over)
        events = 0;
    if (self->has_poll && events != self->polled_events)
        uv_poll_start(&self->poll, self->polled_events = events, on_poll);
}

/* Gives the number of bytes that the kernel took. */
static size_t send_some(socket_stream *self, const uint8_t *bytes, size_t size)
{
    ssize_t sent = send(self->descriptor, bytes, size, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN && errno != EINTR)
        self->failure = -errno;
    return sent < 0 ? 0 : (size_t)sent;
}

static void flush(socket_stream *self)
{
    if (queued_bytes(&self->stream) == 0 || self->failure != 0)
        return;
    self->sent += send_some(self, self->queue.bytes + self->sent, queued_bytes(&self->stream));
    if (self->sent < self->queue.size / 2)
        return;
    bp_buffer_consume(&self->queue, self->sent);
    self->sent = 0;
    if (self->queue.size > 0)
        return;
    if (self->queue.capacity > KEPT_QUEUE_BYTES)
        bp_buffer_fini(&self->queue);
    if (self->stream.handlers.on_drain)
        self->stream.handlers.on_drain(self->stream.user);
}

static int pending_error(int descriptor)
{
    int code = 0;
    socklen_t size = sizeof code;
    return getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &code, &size) == 0 ? -code : -errno;
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    socket_stream *self = poll->data;
    if (status < 0) {
        int code = pending_error(self->descriptor);
        self->failure = code != 0 ? code : -ECONNRESET;
    } else if (self->connecting) {
        self->failure = pending_error(self->descriptor);
        self->connecting = false;
        if (self->failure == 0 && self->stream.handlers.on_open)
            self->stream.handlers.on_open(self->stream.user);
    }
    if (!self->ended && (events & UV_WRITABLE))
        flush(self);
    if (events & UV_READABLE)
        receive(self, READS_PER_TURN);
    update(self);
}

static int write_bytes(bp_stream *stream, const void *bytes, size_t size)
{
    socket_stream *self = (socket_stream *)stream;
    if (self->ended || self->finishing || self->failure != 0)
        return -EPIPE;
    size_t sent = 0;
    if (!self->connecting && queued_bytes(stream) == 0 && size > 0)
        sent = send_some(self, bytes, size);
    if (sent < size && self->failure == 0)
        bp_buffer_put(&self->queue, (const uint8_t *)bytes + sent, size - sent);
    if (self->queue.failed)
        self->failure = -ENOMEM;
    update(self);
    return self->failure;
}

static void pause_reading(bp_stream *stream, bool paused)
{
    ((socket_stream *)stream)->paused = paused;
    update((socket_stream *)stream);
}

static void finish(bp_stream *stream)
{
    socket_stream *self = (socket_stream *)stream;
    self->finishing = true;
    self->paused = false;
    update(self);
}

static void abandon(bp_stream *stream)
{
    socket_stream *self = (socket_stream *)stream;
    if (self->descriptor >= 0)
        close(self->descriptor);
    self->descriptor = -1;
    self->abandoned = true;
}

static void destroy(bp_stream *stream)
{
    socket_stream *self = (socket_stream *)stream;
    if (self->abandoned) {
        free_stream(self);
        return;
    }
    self->ended = true;
    close_descriptor(self);
    if (self->looking_up)
        uv_cancel((uv_req_t *)&self->lookup);
    uv_close((uv_handle_t *)&self->ending, on_handle_closed);
}

static socket_stream *create(bp_transport transport)
{
    static const bp_stream_methods methods = {write_bytes, queued_bytes, pause_reading,
                                              finish,      abandon,      destroy};
    socket_stream *self = bp_allocate(transport.allocator, sizeof *self);
    if (!self)
        return NULL;
    self->stream.methods = &methods;
    self->transport = transport;
    self->queue.allocator = transport.allocator;
    self->descriptor = -1;
    self->ending.data = self->poll.data = self->lookup.data = self;
    uv_idle_init(transport.loop, &self->ending);
    self->loop_references = 1;
    return self;
}

static int watch(socket_stream *self, int descriptor)
{
    int on = 1; /* a Unix socket refuses these two, which is harmless */
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(descriptor, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    self->descriptor = descriptor;
    int status = uv_poll_init(self->transport.loop, &self->poll, descriptor);
    if (status != 0)
        return status;
    self->has_poll = true;
    self->loop_references++;
    update(self);
    return 0;
}

static int start_connecting(socket_stream *self, const bp_socket_name *name)
{
    int descriptor = bp_socket_open(name);
    if (descriptor < 0)
        return descriptor;
    self->descriptor = descriptor;
    if (connect(descriptor, &name->any, name->size) != 0 && errno != EINPROGRESS)
        return -errno;
    return watch(self, descriptor);
}

/* Version 4 is preferred, since that is what a listener binds unless told otherwise. */
static bp_socket_name choose_name(const struct addrinfo *found, uint16_t port)
{
    for (const struct addrinfo *other = found; other && found->ai_family != AF_INET;
         other = other->ai_next)
        if (other->ai_family == AF_INET)
            found = other;
    bp_socket_name name = {.size = found->ai_addrlen};
    memcpy(&name.any, found->ai_addr, found->ai_addrlen);
    name.version4.sin_port = htons(port); /* both versions keep it in the same place */
    return name;
}

static void on_looked_up(uv_getaddrinfo_t *lookup, int status, struct addrinfo *found)
{
    socket_stream *self = lookup->data;
    self->looking_up = false;
    if (!self->ended && status == 0 && found) {
        bp_socket_name name = choose_name(found, self->port);
        status = start_connecting(self, &name);
    } else {
        status = -EHOSTUNREACH;
    }
    uv_freeaddrinfo(found);
    if (status != 0)
        end(self, status);
    release(self);
}

/* The first lookup starts libuv's pool, whose threads must not take the host program's signals. */
static int start_lookup(socket_stream *self, const bp_address *address)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    self->port = address->port;
    sigset_t all;
    sigset_t earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &earlier);
    int status = uv_getaddrinfo(self->transport.loop, &self->lookup, on_looked_up, address->host,
                                NULL, &hints);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    self->looking_up = status == 0;
    self->loop_references += self->looking_up;
    return status;
}

static int hand_over(socket_stream *self, int status, bp_stream **stream)
{
    if (status == 0)
        *stream = &self->stream;
    else
        destroy(&self->stream);
    return status;
}

int bp_socket_connect(bp_transport transport, const bp_address *address, bp_stream **stream)
{
    socket_stream *self = create(transport);
    if (!self)
        return -ENOMEM;
    self->connecting = true;
    bp_socket_name name;
    bool known = bp_socket_name_from(address, &name);
    return hand_over(self, known ? start_connecting(self, &name) : start_lookup(self, address),
                     stream);
}

int bp_socket_adopt(bp_transport transport, int descriptor, bp_stream **stream)
{
    socket_stream *self = create(transport);
    if (self)
        return hand_over(self, watch(self, descriptor), stream);
    close(descriptor);
    return -ENOMEM;
}
