#include <arpa/inet.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "transport/listener.h"
#include "transport/socket.h"

#define ACCEPTS_PER_TURN 32
#define REST_MS 100

typedef struct {
    bp_listener listener;
    const bp_allocator *allocator;
    bp_accept_handler on_accept;
    void *user;
    bp_watch *watch;
    bp_socket_name name;
    char address[BP_MAX_SOCKET_PATH_BYTES + 1];

    /* Of a Unix socket. */
    pid_t owner;
    struct stat file;
    char full_path[PATH_MAX]; /* the program may change its folder */
} socket_listener;

typedef struct {
    const socket_listener *listener;
    struct ucred peer;
} acceptance;

static long accept_one(void *argument)
{
    acceptance *task = argument;
    const bp_socket_name *name = &task->listener->name;
    int accepted = bp_socket_accept(task->listener->watch->descriptor, name);
    socklen_t size = sizeof task->peer;
    if (accepted >= 0 && name->any.sa_family == AF_UNIX)
        getsockopt(accepted, SOL_SOCKET, SO_PEERCRED, &task->peer, &size);
    return accepted;
}

static void rest(socket_listener *self)
{
    bp_watch_poll(self->watch, 0);
    bp_watch_set_timer(self->watch, REST_MS);
}

static void on_rested(void *user)
{
    socket_listener *self = user;
    if (bp_watch_poll(self->watch, BP_READABLE) < 0)
        rest(self);
}

static void on_ready(void *user, unsigned events)
{
    socket_listener *self = user;
    bp_transport transport = self->watch->transport;
    for (int turn = 0; turn < ACCEPTS_PER_TURN && self->watch->descriptor >= 0; turn++) {
        acceptance task = {.listener = self};
        int accepted = (int)bp_transport_call(transport, accept_one, &task);
        if (accepted < 0) {
            /* With no descriptor left the connection stays ready, and polling would spin. */
            if (accepted != -EAGAIN || (events & BP_FAILED))
                rest(self);
            return;
        }
        bp_stream *stream = NULL;
        if (bp_socket_adopt(transport, accepted, &stream) < 0)
            continue;
        stream->peer_pid = (uint64_t)task.peer.pid;
        self->on_accept(self->user, stream);
    }
}

static void on_release(void *user)
{
    bp_free(((socket_listener *)user)->allocator, user);
}

/* Another process may have put its own socket there since. */
static void destroy(bp_listener *listener)
{
    socket_listener *self = (socket_listener *)listener;
    struct stat now;
    if (self->owner == getpid() && lstat(self->full_path, &now) == 0 &&
        now.st_dev == self->file.st_dev && now.st_ino == self->file.st_ino)
        unlink(self->full_path);
    bp_watch_destroy(self->watch);
}

static int bind_file(socket_listener *self, int descriptor)
{
    const bp_socket_name *name = &self->name;
    bp_socket_remove_if_dead(name);
    /* Linux gives the file the descriptor's mode, so it is never open to others. */
    if (fchmod(descriptor, S_IRUSR | S_IWUSR) != 0 || bind(descriptor, &name->any, name->size) != 0)
        return -errno;
    memcpy(self->address, name->local.sun_path, sizeof self->address);
    if (self->address[0] == '/' || !realpath(self->address, self->full_path))
        memcpy(self->full_path, self->address, sizeof self->address);
    self->owner = getpid();
    return lstat(self->address, &self->file) == 0 ? 0 : -errno;
}

static int bind_port(socket_listener *self, int descriptor)
{
    bp_socket_name *name = &self->name;
    int on = 1;
    setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(descriptor, &name->any, name->size) != 0 ||
        getsockname(descriptor, &name->any, &name->size) != 0)
        return -errno;
    char host[INET6_ADDRSTRLEN];
    bool version4 = name->any.sa_family == AF_INET;
    inet_ntop(name->any.sa_family,
              version4 ? (void *)&name->version4.sin_addr : (void *)&name->version6.sin6_addr, host,
              sizeof host);
    self->listener.port = ntohs(name->version4.sin_port);
    snprintf(self->address, sizeof self->address, version4 ? "%s:%u" : "[%s]:%u", host,
             self->listener.port);
    return 0;
}

static long open_and_listen(void *argument)
{
    socket_listener *self = argument;
    int descriptor = bp_socket_open(&self->name);
    if (descriptor < 0)
        return descriptor;
    int status = self->name.any.sa_family == AF_UNIX ? bind_file(self, descriptor)
                                                     : bind_port(self, descriptor);
    if (status == 0 && listen(descriptor, SOMAXCONN) != 0)
        status = -errno;
    if (status == 0)
        return descriptor;
    close(descriptor);
    return status;
}

bool bp_address_is_local(const bp_address *address)
{
    bp_socket_name name;
    return bp_socket_name_from(address, &name) && bp_socket_name_is_local(&name);
}

int bp_socket_listen(bp_transport transport, const char *address, bp_accept_handler on_accept,
                     void *user, bp_listener **listener, bp_error *error)
{
    static const bp_watch_handlers handlers = {on_ready, on_rested, on_release};
    bp_address parsed;
    bp_socket_name name;
    int status = bp_address_parse(address, &parsed, error);
    if (status != 0)
        return status;
    if (!bp_socket_name_from(&parsed, &name))
        return bp_fail(error, -EINVAL, "cannot listen on the name '%s'; give an IP address",
                       parsed.host);
    socket_listener *self = bp_allocate(transport.allocator, sizeof *self);
    if (!self || !(self->watch = bp_watch_create(transport, &handlers, self))) {
        bp_free(transport.allocator, self);
        return bp_fail(error, -ENOMEM, "out of memory");
    }
    self->listener = (bp_listener){destroy, self->address, 0, bp_socket_name_is_local(&name)};
    self->allocator = transport.allocator;
    self->on_accept = on_accept;
    self->user = user;
    self->name = name;
    status = bp_watch_adopt(self->watch, bp_transport_call(transport, open_and_listen, self));
    if (status == 0)
        status = bp_watch_poll(self->watch, BP_READABLE);
    if (status != 0) {
        destroy(&self->listener);
        return bp_fail(error, status, "cannot listen on %s: %s; choose another address", address,
                       bp_error_reason(status).text);
    }
    *listener = &self->listener;
    return 0;
}
