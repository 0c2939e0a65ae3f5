/* Accepts streams. The rules of transport/stream.h about threads and handlers hold here too. */
#ifndef TRANSPORT_LISTENER_H
#define TRANSPORT_LISTENER_H

#include "transport/address.h"
#include "transport/stream.h"

/* The callee owns the stream. */
typedef void (*bp_accept_handler)(void *user, bp_stream *stream);

typedef struct bp_listener bp_listener;

/* The first member of an implementation's own structure. */
struct bp_listener {
    void (*destroy)(bp_listener *listener);
    const char *address; /* to connect to it, with the port that was really bound */
    uint16_t port;       /* 0 for a Unix socket */
    bool is_local;       /* a Unix socket, or a loopback address */
};

/* Whether a listener on this address would be local. */
bool bp_address_is_local(const bp_address *address);

/* Listens on a Unix socket or on TCP, where port 0 takes a free one. A socket file is for its
 * owner alone, and replaces one that nobody listens on. `error` may be NULL. */
int bp_socket_listen(bp_transport transport, const char *address, bp_accept_handler on_accept,
                     void *user, bp_listener **listener, bp_error *error);

/* Removes the socket file, unless this is a forked child. Accepted streams live on. Accepts NULL.
 */
static inline void bp_listener_destroy(bp_listener *listener)
{
    if (listener)
        listener->destroy(listener);
}

#endif
