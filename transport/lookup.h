/* Looks a host's name up on a thread of its own, since the C library's resolver blocks. */
#ifndef TRANSPORT_LOOKUP_H
#define TRANSPORT_LOOKUP_H

#include "transport/socket.h"

typedef struct bp_lookup bp_lookup;

int bp_lookup_start(bp_transport transport, const bp_address *address, bp_lookup **lookup);

/* -EINPROGRESS until it has ended, then 0 or -EHOSTUNREACH. */
int bp_lookup_result(const bp_lookup *lookup, bp_socket_name *name);

/* Does not wait for it. Accepts NULL. */
void bp_lookup_destroy(bp_lookup *lookup);

#endif
