/* Streams over Unix and TCP sockets, for the other files of this folder. */
#ifndef TRANSPORT_SOCKET_H
#define TRANSPORT_SOCKET_H

#include <netinet/in.h>
#include <sys/un.h>

#include "transport/address.h"
#include "transport/stream.h"

/* Connects to the path of a Unix address, and to the host and port of any other. */
int bp_socket_connect(bp_transport transport, const bp_address *address, bp_stream **stream);

/* Takes a connected descriptor, and closes it on failure. */
int bp_socket_adopt(bp_transport transport, int descriptor, bp_stream **stream);

typedef struct {
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        struct sockaddr_in version4;
        struct sockaddr_in6 version6;
    };
    socklen_t size;
} bp_socket_name;

/* False if the host is a name that must be looked up. */
bool bp_socket_name_from(const bp_address *address, bp_socket_name *name);

bool bp_socket_name_is_local(const bp_socket_name *name);

/* Each gives a non-blocking, close-on-exec descriptor above the standard streams, or an error. */
int bp_socket_open(const bp_socket_name *name);
int bp_socket_accept(int listener, const bp_socket_name *name);

/* Removes a Unix socket's file if nobody listens on it. */
void bp_socket_remove_if_dead(const bp_socket_name *name);

#endif
