#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "transport/socket.h"

bool bp_socket_name_from(const bp_address *address, bp_socket_name *name)
{
    memset(name, 0, sizeof *name);
    if (address->kind == BP_ADDRESS_UNIX) {
        name->local.sun_family = AF_UNIX;
        memcpy(name->local.sun_path, address->path,
               strnlen(address->path, BP_MAX_SOCKET_PATH_BYTES));
        name->size = sizeof name->local;
        return true;
    }
    const char *host = strcasecmp(address->host, "localhost") == 0 ? "127.0.0.1" : address->host;
    if (inet_pton(AF_INET, host, &name->version4.sin_addr) == 1) {
        name->version4.sin_family = AF_INET;
        name->version4.sin_port = htons(address->port);
        name->size = sizeof name->version4;
        return true;
    }
    name->version6.sin6_family = AF_INET6;
    name->version6.sin6_port = htons(address->port);
    name->size = sizeof name->version6;
    return inet_pton(AF_INET6, host, &name->version6.sin6_addr) == 1;
}

bool bp_socket_name_is_local(const bp_socket_name *name)
{
    if (name->any.sa_family == AF_INET)
        return ntohl(name->version4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return name->any.sa_family == AF_UNIX || IN6_IS_ADDR_LOOPBACK(&name->version6.sin6_addr);
}

/* A program that has closed a standard stream would otherwise print into our socket. */
static int lift(int descriptor)
{
    if (descriptor < 0)
        return -errno;
    if (descriptor > STDERR_FILENO)
        return descriptor;
    int lifted = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    lifted = lifted < 0 ? -errno : lifted;
    close(descriptor);
    return lifted;
}

int bp_socket_accept(int listener)
{
    return lift(accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

int bp_socket_open(const bp_socket_name *name)
{
    return lift(socket(name->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}
