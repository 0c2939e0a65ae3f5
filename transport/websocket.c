#include "transport/websocket.h"

#include <errno.h>
#include <time.h>

#include "base/array.h"
#include "base/hash.h"
#include "transport/socket.h"
#include "transport/websocket_frames.h"
#include "transport/websocket_handshake.h"

#define HANDSHAKE_PATIENCE_MS 10000
#define CLOSE_PATIENCE_MS 2000
#define SENT_MESSAGE_BYTES 32768
#define MOST_QUEUED_PONG_BYTES 65536

typedef struct {
    bp_stream stream;
    const bp_allocator *allocator;
    bp_stream *socket;
    bp_frames frames;
    bp_watch *timer;  /* what it means depends on the state: see on_timer() */
    uint64_t ping_ms; /* 0 for a client, which leaves its host in peace */
    unsigned silent_periods;
    int failure; /* our own, as opposed to what the frames said */
    bool opening, paused, catching_up, finishing, ended;
    bp_http_head response;
    uint8_t nonce[BP_WEBSOCKET_NONCE_BYTES];
} websocket;

static void end(websocket *self, int status)
{
    if (self->ended)
        return;
    self->ended = true;
    bp_watch_set_timer(self->timer, BP_NO_TIMER);
    bp_stream_destroy(self->socket);
    self->socket = NULL;
    if (self->stream.handlers.on_end)
        self->stream.handlers.on_end(self->stream.user, status);
}

/* Whoever sent a close waits for the peer's, since closing the socket while the peer may still
 * write would reset it, and cost the peer the end of our data. */
static void set_timer(websocket *self)
{
    if (self->ended)
        return;
    bool is_closing = self->frames.sent_close && !self->opening;
    if (self->failure != 0 || self->catching_up)
        bp_watch_set_timer(self->timer, 0);
    else if (self->opening)
        return;
    else if (is_closing && (self->frames.closed || bp_stream_queued_bytes(self->socket) == 0))
        bp_watch_set_timer(self->timer, CLOSE_PATIENCE_MS);
    else if (self->ping_ms > 0)
        bp_watch_set_timer(self->timer, self->ping_ms);
    else
        bp_watch_set_timer(self->timer, BP_NO_TIMER);
}

static void flush(websocket *self)
{
    bp_buffer *output = &self->frames.output;
    if (output->failed || self->frames.received.failed) {
        self->failure = -ENOMEM;
        set_timer(self);
    } else if (!self->opening && output->size > 0) {
        /* After a failure the socket ends by itself. */
        bp_stream_write(self->socket, output->bytes, output->size);
        bp_buffer_clear(output);
    }
}

/* Hands on what the frames have produced. */
static void deliver(websocket *self)
{
    bp_frames *frames = &self->frames;
    flush(self);
    if (self->paused || self->failure != 0)
        return;
    if (frames->received.size > 0 && !self->finishing && self->stream.handlers.on_data)
        self->stream.handlers.on_data(self->stream.user, frames->received.bytes,
                                      frames->received.size);
    bp_buffer_clear(&frames->received);
    /* A peer that broke the protocol may be in the middle of writing, and gets time to stop. */
    if (!self->ended && frames->closed &&
        (frames->failure == 0 || frames->failure == -ECONNABORTED))
        bp_stream_finish(self->socket);
}

static void on_timer(void *user)
{
    websocket *self = user;
    if (self->failure != 0) {
        end(self, self->failure);
    } else if (self->catching_up) {
        self->catching_up = false;
        bp_stream_pause(self->socket, self->paused);
        deliver(self);
    } else if (self->frames.closed && !self->paused) {
        end(self, self->frames.failure);
    } else if (self->finishing && bp_stream_queued_bytes(self->socket) == 0 && !self->opening) {
        end(self, 0);
    } else if (self->opening || self->silent_periods == BP_WEBSOCKET_MOST_PINGS) {
        end(self, -ETIMEDOUT);
    } else if (!self->paused) {
        self->silent_periods++;
        bp_frames_put(&self->frames, BP_FRAME_PING, NULL, 0);
        flush(self);
    }
    set_timer(self);
}

static void on_socket_drain(void *user)
{
    websocket *self = user;
    if (self->opening)
        return;
    self->silent_periods = 0;
    set_timer(self);
    if (self->stream.handlers.on_drain)
        self->stream.handlers.on_drain(self->stream.user);
}

static void read_response(websocket *self, bp_cursor *input)
{
    int status = bp_http_head_read(&self->response, input);
    if (status == 0 && !self->response.complete)
        return;
    if (status == 0)
        status = bp_handshake_check_response(&self->response, self->nonce);
    bp_http_head_fini(&self->response);
    if (status != 0) {
        end(self, status);
        return;
    }
    bool had_queue = self->frames.output.size > 0;
    self->opening = false;
    flush(self);
    bp_stream_pause(self->socket, self->paused);
    set_timer(self);
    if (self->stream.handlers.on_open)
        self->stream.handlers.on_open(self->stream.user);
    if (had_queue && !self->ended && bp_stream_queued_bytes(self->socket) == 0)
        on_socket_drain(self);
}

static void on_socket_data(void *user, const uint8_t *bytes, size_t size)
{
    websocket *self = user;
    bp_cursor input = bp_cursor_over(bytes, size);
    if (self->opening)
        read_response(self, &input);
    if (self->opening || self->ended || self->frames.closed)
        return;
    self->silent_periods = 0;
    self->frames.ignore_pings = bp_stream_queued_bytes(&self->stream) > MOST_QUEUED_PONG_BYTES;
    bp_frames_read(&self->frames, input.next, input.left);
    deliver(self);
    if (!self->finishing || self->frames.closed)
        set_timer(self);
}

static void on_socket_end(void *user, int status)
{
    websocket *self = user;
    if (self->frames.closed)
        status = self->frames.failure;
    else if (status == 0 && (self->opening || !self->finishing))
        status = -ECONNRESET;
    end(self, status);
}

static int write_bytes(bp_stream *stream, const void *bytes, size_t size)
{
    websocket *self = (websocket *)stream;
    if (self->ended || self->frames.sent_close || self->failure != 0)
        return -EPIPE;
    bp_cursor rest = bp_cursor_over(bytes, size);
    while (rest.left > 0 && self->failure == 0) {
        size_t piece = rest.left < SENT_MESSAGE_BYTES ? rest.left : SENT_MESSAGE_BYTES;
        bp_frames_put(&self->frames, BP_FRAME_BINARY, bp_cursor_take(&rest, piece), piece);
        flush(self);
    }
    /* Writing nothing asks the socket whether it has failed. */
    return self->failure != 0 ? self->failure : bp_stream_write(self->socket, NULL, 0);
}

static size_t queued_bytes(const bp_stream *stream)
{
    const websocket *self = (const websocket *)stream;
    return self->ended ? 0 : self->frames.output.size + bp_stream_queued_bytes(self->socket);
}

static void pause_reading(bp_stream *stream, bool paused)
{
    websocket *self = (websocket *)stream;
    bool resumes = self->paused && !paused;
    self->paused = paused;
    if (self->ended || self->opening)
        return;
    if (paused)
        bp_stream_pause(self->socket, true);
    if (resumes) {
        self->catching_up = true;
        set_timer(self);
    }
}

static void finish(bp_stream *stream)
{
    websocket *self = (websocket *)stream;
    if (self->ended || self->finishing)
        return;
    self->finishing = true;
    pause_reading(stream, false);
    bp_frames_put_close(&self->frames, BP_CLOSE_NORMAL, "");
    flush(self);
    set_timer(self);
}

static void on_release(void *user)
{
    websocket *self = user;
    bp_frames_fini(&self->frames);
    bp_http_head_fini(&self->response);
    bp_free(self->allocator, self);
}

static void destroy(bp_stream *stream)
{
    websocket *self = (websocket *)stream;
    if (self->socket && !self->opening && self->failure == 0) {
        bp_frames_put_close(&self->frames, BP_CLOSE_GOING_AWAY, "");
        flush(self);
    }
    self->ended = true;
    bp_stream_destroy(self->socket);
    bp_watch_destroy(self->timer);
}

static websocket *create(bp_transport transport)
{
    static const bp_stream_methods methods = {write_bytes, queued_bytes, pause_reading, finish,
                                              destroy};
    static const bp_watch_handlers handlers = {NULL, on_timer, on_release};
    websocket *self = bp_allocate(transport.allocator, sizeof *self);
    if (!self || !(self->timer = bp_watch_create(transport, &handlers, self))) {
        bp_free(transport.allocator, self);
        return NULL;
    }
    self->stream.methods = &methods;
    self->allocator = transport.allocator;
    self->opening = true;
    bp_http_head_init(&self->response, HTTP_RESPONSE, transport.allocator);
    return self;
}

static int hand_over(websocket *self, int status, bp_stream **stream)
{
    static const bp_stream_handlers handlers = {NULL, on_socket_data, on_socket_drain,
                                                on_socket_end};
    if (status != 0) {
        destroy(&self->stream);
        return status;
    }
    bp_stream_set_handlers(self->socket, &handlers, self);
    *stream = &self->stream;
    return 0;
}

static int send_request(websocket *self, bp_transport transport, const bp_address *address)
{
    bp_buffer request = {.allocator = transport.allocator};
    int status = bp_handshake_put_request(&request, address, self->nonce);
    if (status == 0)
        status = bp_socket_connect(transport, address, &self->socket);
    if (status == 0)
        status = bp_stream_write(self->socket, request.bytes, request.size);
    bp_buffer_fini(&request);
    return status;
}

/* Nothing here is secret, so the clock and an address will do, and no sandbox objects to those. */
static void make_unpredictable(uint64_t *numbers, size_t count)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t state = bp_hash_number((uintptr_t)numbers ^ (uint64_t)now.tv_sec);
    for (size_t index = 0; index < count; index++)
        numbers[index] = state = bp_hash_number(state + (uint64_t)now.tv_nsec);
}

int bp_websocket_connect(bp_transport transport, const bp_address *address, bp_stream **stream)
{
    websocket *self = create(transport);
    if (!self)
        return -ENOMEM;
    uint64_t random[3];
    make_unpredictable(random, BP_COUNT_OF(random));
    memcpy(self->nonce, random, sizeof self->nonce);
    bp_frames_init(&self->frames, true, random[2], transport.allocator);
    int status = send_request(self, transport, address);
    bp_watch_set_timer(self->timer, HANDSHAKE_PATIENCE_MS);
    return hand_over(self, status, stream);
}

int bp_websocket_adopt(bp_transport transport, bp_stream *socket, const void *early,
                       size_t early_size, uint64_t ping_ms, bp_stream **stream)
{
    websocket *self = create(transport);
    if (!self) {
        bp_stream_destroy(socket);
        return -ENOMEM;
    }
    self->socket = socket;
    self->ping_ms = ping_ms;
    bp_frames_init(&self->frames, false, 0, transport.allocator);
    bp_frames_read(&self->frames, early, early_size);
    bp_stream_pause(socket, true);
    self->opening = false;
    self->catching_up = true;
    set_timer(self);
    return hand_over(self, 0, stream);
}
