#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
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

static int prepare(int descriptor, const bp_socket_name *name)
{
    descriptor = bp_system_descriptor(descriptor);
    if (descriptor >= 0 && name->any.sa_family != AF_UNIX) {
        int on = 1;
        setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
        setsockopt(descriptor, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    }
    return descriptor;
}

int bp_socket_accept(int listener, const bp_socket_name *name)
{
    return prepare(accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC), name);
}

int bp_socket_open(const bp_socket_name *name)
{
    return prepare(socket(name->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                   name);
}

void bp_socket_remove_if_dead(const bp_socket_name *name)
{
    struct stat file;
    if (lstat(name->local.sun_path, &file) != 0 || !S_ISSOCK(file.st_mode))
        return;
    int probe = bp_socket_open(name);
    if (probe < 0)
        return;
    if (connect(probe, &name->any, name->size) != 0 && errno == ECONNREFUSED)
        unlink(name->local.sun_path);
    close(probe);
}
