/* Streams for WebAssembly. The page's script carries the bytes, over a WebSocket or to a client in
 * the page itself, and calls back from its event loop. A stream's address names it to the script.
 */
#include <errno.h>

#include "transport/stream.h"
#include "transport/wasm/page.h"

BP_FROM_PAGE("open") bool page_open_link(bp_stream *stream, const char *address);
BP_FROM_PAGE("send") void page_send(bp_stream *stream, const void *bytes, size_t size);
BP_FROM_PAGE("queuedBytes") size_t page_queued_bytes(const bp_stream *stream);
BP_FROM_PAGE("finish") void page_finish(bp_stream *stream);
BP_FROM_PAGE("forget") void page_forget(bp_stream *stream);

typedef struct {
    bp_stream stream;
    const bp_allocator *allocator;
} page_stream;

static int write_bytes(bp_stream *stream, const void *bytes, size_t size)
{
    if (size > 0) /* some peers take an empty message for the end */
        page_send(stream, bytes, size);
    return 0;
}

/* The script calls no handler of a forgotten stream, so the memory can go at once. */
static void destroy(bp_stream *stream)
{
    page_forget(stream);
    bp_free(((page_stream *)stream)->allocator, stream);
}

/* Only collectors pause a stream. */
static const bp_stream_methods methods = {.write = write_bytes,
                                          .queued_bytes = page_queued_bytes,
                                          .finish = page_finish,
                                          .destroy = destroy};

int bp_stream_connect(bp_transport transport, const char *address, bp_stream **stream,
                      bp_error *error)
{
    page_stream *self = bp_allocate(transport.allocator, sizeof *self);
    if (!self)
        return -ENOMEM;
    *self = (page_stream){{.methods = &methods}, transport.allocator};
    if (!page_open_link(&self->stream, address)) {
        bp_free(transport.allocator, self);
        return bp_fail(error, -EINVAL,
                       "cannot connect to %s: a page takes ws://, wss:// or js://, and no ws:// if "
                       "it came by https",
                       address);
    }
    *stream = &self->stream;
    return 0;
}

BP_FOR_PAGE void bp_page_stream_opened(bp_stream *stream)
{
    if (stream->handlers.on_open)
        stream->handlers.on_open(stream->user);
}

BP_FOR_PAGE
void bp_page_stream_received(bp_stream *stream, const uint8_t *bytes, size_t size)
{
    if (stream->handlers.on_data)
        stream->handlers.on_data(stream->user, bytes, size);
}

BP_FOR_PAGE void bp_page_stream_drained(bp_stream *stream)
{
    if (stream->handlers.on_drain)
        stream->handlers.on_drain(stream->user);
}

BP_FOR_PAGE void bp_page_stream_ended(bp_stream *stream, bool clean)
{
    if (stream->handlers.on_end)
        stream->handlers.on_end(stream->user, clean ? 0 : -ECONNRESET);
}
