/* Streams for WASI, whose programs cannot open a socket. */
#include <errno.h>

#include "transport/stream.h"

int bp_stream_connect(bp_transport transport, const char *address, bp_stream **stream,
                      bp_error *error)
{
    (void)transport, (void)stream;
    return bp_fail(error, -ENOTSUP,
                   "cannot connect to %s: WASI has no sockets; record with BLOCKPIPE_OUTPUT=FILE",
                   address);
}
