/* One connection's bytes, whatever carries them. Everything happens on the thread of its loop.
 *
 * A stream has one owner, who sets its handlers and in the end calls bp_stream_destroy(), which is
 * allowed inside any handler. Handlers are called only from the loop, never from inside one of
 * these functions. Nothing here blocks or raises a signal. */
#ifndef TRANSPORT_STREAM_H
#define TRANSPORT_STREAM_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "transport/loop.h"

/* Any of them may be NULL. */
typedef struct {
    void (*on_open)(void *user); /* a connect succeeded; not called for an accepted stream */
    void (*on_data)(void *user, const uint8_t *bytes, size_t size);
    void (*on_drain)(void *user); /* bytes that had to be queued have all gone out */
    /* The last call: 0 after the peer's orderly close or after bp_stream_finish(), or an error. */
    void (*on_end)(void *user, int status);
} bp_stream_handlers;

typedef struct bp_stream bp_stream;

/* What an implementation supplies; the functions below say what each does. */
typedef struct {
    int (*write)(bp_stream *stream, const void *bytes, size_t size);
    size_t (*queued_bytes)(const bp_stream *stream);
    void (*pause)(bp_stream *stream, bool paused);
    void (*finish)(bp_stream *stream);
    void (*destroy)(bp_stream *stream);
} bp_stream_methods;

/* The first member of an implementation's own structure. */
struct bp_stream {
    const bp_stream_methods *methods;
    bp_stream_handlers handlers;
    void *user;
    uint64_t peer_pid; /* of an accepted Unix socket, or 0 */
};

/* Starts connecting to an address (see transport/address.h). A failure that is known at once is
 * returned; a later one goes to on_end. Writing may begin before on_open. `error` may be NULL. */
int bp_stream_connect(bp_transport transport, const char *address, bp_stream **stream,
                      bp_error *error);

/* Set them before returning to the loop. They are copied, and may be replaced at any time. */
static inline void bp_stream_set_handlers(bp_stream *stream, const bp_stream_handlers *handlers,
                                          void *user)
{
    stream->handlers = *handlers;
    stream->user = user;
}

/* Sends what it can at once and queues a copy of the rest. After a failure (-ENOMEM, -EPIPE) the
 * stream takes no more bytes, and on_end follows unless it has come already. */
static inline int bp_stream_write(bp_stream *stream, const void *bytes, size_t size)
{
    return stream->methods->write(stream, bytes, size);
}

/* What was written but has not left the process. The queue has no limit of its own. */
static inline size_t bp_stream_queued_bytes(const bp_stream *stream)
{
    return stream->methods->queued_bytes(stream);
}

/* While paused no data is delivered, and the peer's close may go unnoticed. */
static inline void bp_stream_pause(bp_stream *stream, bool paused)
{
    stream->methods->pause(stream, paused);
}

/* Closes once the queue has gone out, then calls on_end. No more data is delivered. */
static inline void bp_stream_finish(bp_stream *stream)
{
    stream->methods->finish(stream);
}

/* Closes at once and drops the queue. No handler is called afterwards. The memory is freed the
 * next time that the loop runs. Accepts NULL. */
static inline void bp_stream_destroy(bp_stream *stream)
{
    if (stream)
        stream->methods->destroy(stream);
}

#endif
