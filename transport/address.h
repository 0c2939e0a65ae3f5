/* Addresses as people write them:
 *
 *     /run/app.sock   app.sock   unix:PATH      a Unix socket
 *     127.0.0.1:9000  [::1]:9000  tcp://HOST:PORT
 *     ws://HOST[:PORT][/PATH]
 *
 * An empty host is 127.0.0.1. */
#ifndef TRANSPORT_ADDRESS_H
#define TRANSPORT_ADDRESS_H

#include <stdint.h>

#include "base/error.h"

#define BP_MAX_HOST_BYTES 255
#define BP_MAX_SOCKET_PATH_BYTES 107

typedef enum { BP_ADDRESS_UNIX, BP_ADDRESS_TCP, BP_ADDRESS_WEBSOCKET } bp_address_kind;

typedef struct {
    bp_address_kind kind;
    char host[BP_MAX_HOST_BYTES + 1]; /* without brackets */
    uint16_t port;
    const char *path; /* borrowed: the socket's file, or what follows the port, perhaps "" */
} bp_address;

/* Refuses, among others, a path that is too long for a socket (-ENAMETOOLONG). */
int bp_address_parse(const char *text, bp_address *address, bp_error *error);

#endif
