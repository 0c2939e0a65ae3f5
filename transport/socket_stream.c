/* libuv's own streams can raise SIGPIPE and allocate past the host's allocator, so these need a
 * loop only to poll. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "transport/lookup.h"
#include "transport/socket.h"

#define READ_BYTES 32768
#define READS_PER_TURN 8
#define KEPT_QUEUE_BYTES 65536
#define LOOKUP_CHECK_MS 5

typedef struct {
    bp_stream stream;
    bp_watch *watch; /* its timer checks on the lookup, and later brings on_end from the loop */
    bp_lookup *lookup;
    int failure;
    bp_buffer queue;
    size_t sent; /* of the queue */
    bool connecting, paused, finishing, ended;
} socket_stream;

/* ---- System calls ---- */

typedef struct {
    int descriptor;
    void *bytes;
    size_t size;
} transfer;

static long receive_bytes(void *argument)
{
    const transfer *task = argument;
    return bp_system_result(recv(task->descriptor, task->bytes, task->size, 0));
}

static long send_bytes(void *argument)
{
    const transfer *task = argument;
    return bp_system_result(send(task->descriptor, task->bytes, task->size, MSG_NOSIGNAL));
}

static long read_pending_error(void *argument)
{
    const bp_watch *watch = argument;
    int code = 0;
    socklen_t size = sizeof code;
    return getsockopt(watch->descriptor, SOL_SOCKET, SO_ERROR, &code, &size) == 0 ? -code : -errno;
}

static long open_and_connect(void *argument)
{
    const bp_socket_name *name = argument;
    int descriptor = bp_socket_open(name);
    if (descriptor < 0 || connect(descriptor, &name->any, name->size) == 0 || errno == EINPROGRESS)
        return descriptor;
    int status = -errno;
    close(descriptor);
    return status;
}

static long call(const socket_stream *self, bp_descriptor_work work, void *argument)
{
    return bp_transport_call(self->watch->transport, work, argument);
}

/* ---- The stream ---- */

static size_t queued_bytes(const bp_stream *stream)
{
    const socket_stream *self = (const socket_stream *)stream;
    return self->queue.size - self->sent;
}

static void end(socket_stream *self, int status)
{
    if (self->ended)
        return;
    self->ended = true;
    bp_watch_set_timer(self->watch, BP_NO_TIMER);
    bp_watch_close(self->watch);
    if (self->stream.handlers.on_end)
        self->stream.handlers.on_end(self->stream.user, status);
}

static void receive(socket_stream *self, size_t most_reads)
{
    uint8_t bytes[READ_BYTES];
    transfer task = {self->watch->descriptor, bytes, sizeof bytes};
    for (size_t turn = 0; turn < most_reads && self->watch->descriptor >= 0 && !self->paused;
         turn++) {
        long size = call(self, receive_bytes, &task);
        if (size == -EAGAIN || size == -EINTR)
            return;
        if (size <= 0)
            end(self, size < 0 ? (int)size : self->failure);
        else if (self->stream.handlers.on_data && !self->finishing)
            self->stream.handlers.on_data(self->stream.user, bytes, (size_t)size);
    }
}

static bool is_over(const socket_stream *self)
{
    return self->failure != 0 || (self->finishing && queued_bytes(&self->stream) == 0);
}

static unsigned wanted_events(const socket_stream *self)
{
    if (self->connecting)
        return BP_WRITABLE;
    return (self->paused || self->finishing ? 0 : BP_READABLE) |
           (queued_bytes(&self->stream) > 0 ? BP_WRITABLE : 0);
}

static void update(socket_stream *self)
{
    if (self->ended)
        return;
    if (!is_over(self))
        self->failure = bp_watch_poll(self->watch, wanted_events(self));
    if (is_over(self)) {
        bp_watch_poll(self->watch, 0);
        bp_watch_set_timer(self->watch, 0);
    }
}

/* Gives the number of bytes that the kernel took. */
static size_t send_some(socket_stream *self, const uint8_t *bytes, size_t size)
{
    long sent = call(self, send_bytes, &(transfer){self->watch->descriptor, (void *)bytes, size});
    if (sent < 0 && sent != -EAGAIN && sent != -EINTR)
        self->failure = (int)sent;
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

static void on_ready(void *user, unsigned events)
{
    socket_stream *self = user;
    if (events & BP_FAILED) {
        int code = (int)call(self, read_pending_error, self->watch);
        self->failure = code != 0 ? code : -ECONNRESET;
    } else if (self->connecting) {
        self->failure = (int)call(self, read_pending_error, self->watch);
        self->connecting = false;
        if (self->failure == 0 && self->stream.handlers.on_open)
            self->stream.handlers.on_open(self->stream.user);
    }
    if (!self->ended && (events & BP_WRITABLE))
        flush(self);
    if (events & BP_READABLE)
        receive(self, READS_PER_TURN);
    update(self);
}

static int start_watching(socket_stream *self, long descriptor)
{
    int status = bp_watch_adopt(self->watch, descriptor);
    return status < 0 ? status : bp_watch_poll(self->watch, wanted_events(self));
}

static void check_lookup(socket_stream *self)
{
    bp_socket_name name;
    int status = bp_lookup_result(self->lookup, &name);
    if (status == -EINPROGRESS) {
        bp_watch_set_timer(self->watch, LOOKUP_CHECK_MS);
        return;
    }
    bp_lookup_destroy(self->lookup);
    self->lookup = NULL;
    if (status == 0)
        status = start_watching(self, call(self, open_and_connect, &name));
    if (status != 0)
        end(self, status);
}

/* What the peer sent before it went is still delivered. Unread bytes would also turn our own close
 * into a reset, which can cost the peer the end of what we sent. */
static void on_timer(void *user)
{
    socket_stream *self = user;
    if (!is_over(self)) {
        check_lookup(self);
        return;
    }
    bool peer_is_gone = self->failure == -EPIPE || self->failure == -ECONNRESET;
    receive(self, peer_is_gone ? SIZE_MAX : READS_PER_TURN);
    end(self, self->failure);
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

static void destroy(bp_stream *stream)
{
    socket_stream *self = (socket_stream *)stream;
    self->ended = true;
    bp_lookup_destroy(self->lookup);
    bp_watch_destroy(self->watch);
}

static void on_release(void *user)
{
    socket_stream *self = user;
    const bp_allocator *allocator = self->queue.allocator;
    bp_buffer_fini(&self->queue);
    bp_free(allocator, self);
}

static socket_stream *create(bp_transport transport)
{
    static const bp_stream_methods methods = {write_bytes, queued_bytes, pause_reading, finish,
                                              destroy};
    static const bp_watch_handlers handlers = {on_ready, on_timer, on_release};
    socket_stream *self = bp_allocate(transport.allocator, sizeof *self);
    if (!self)
        return NULL;
    self->stream.methods = &methods;
    self->queue.allocator = transport.allocator;
    self->watch = bp_watch_create(transport, &handlers, self);
    if (self->watch)
        return self;
    on_release(self);
    return NULL;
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
    if (bp_socket_name_from(address, &name))
        return hand_over(self, start_watching(self, call(self, open_and_connect, &name)), stream);
    bp_watch_set_timer(self->watch, LOOKUP_CHECK_MS);
    return hand_over(self, bp_lookup_start(transport, address, &self->lookup), stream);
}

static long close_descriptor(void *argument)
{
    return close(*(const int *)argument);
}

int bp_socket_adopt(bp_transport transport, int descriptor, bp_stream **stream)
{
    socket_stream *self = create(transport);
    if (self)
        return hand_over(self, start_watching(self, descriptor), stream);
    bp_transport_call(transport, close_descriptor, &descriptor);
    return -ENOMEM;
}
