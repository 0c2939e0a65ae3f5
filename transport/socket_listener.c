#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

#include "transport/listener.h"
#include "transport/socket.h"

#define ACCEPTS_PER_TURN 32
#define REST_MS 100

typedef struct {
    bp_listener listener;
    bp_transport transport;
    bp_accept_handler on_accept;
    void *user;
    int descriptor;
    uv_poll_t poll;
    uv_timer_t rest;
    unsigned open_handles;
    bool abandoned;
    struct stat file; /* of a Unix socket */
    char address[BP_MAX_SOCKET_PATH_BYTES + 1];
} socket_listener;

static void on_poll(uv_poll_t *poll, int status, int events);

static void on_rested(uv_timer_t *timer)
{
    socket_listener *self = timer->data;
    uv_poll_start(&self->poll, UV_READABLE, on_poll);
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    (void)events;
    socket_listener *self = poll->data;
    for (int turn = 0; turn < ACCEPTS_PER_TURN && self->descriptor >= 0; turn++) {
        int accepted = bp_socket_accept(self->descriptor);
        if (accepted < 0) {
            /* With no descriptor left the connection stays ready, and polling would spin. */
            if (accepted != -EAGAIN || status < 0) {
                uv_poll_stop(poll);
                uv_timer_start(&self->rest, on_rested, REST_MS, 0);
            }
            return;
        }
        bp_stream *stream = NULL;
        if (bp_socket_adopt(self->transport, accepted, &stream) == 0)
            self->on_accept(self->user, stream);
    }
}

static void on_handle_closed(uv_handle_t *handle)
{
    socket_listener *self = handle->data;
    if (--self->open_handles == 0)
        bp_free(self->transport.allocator, self);
}

/* Another process may have put its own socket there since. */
static void remove_own_file(const socket_listener *self)
{
    struct stat now;
    if (S_ISSOCK(self->file.st_mode) && lstat(self->address, &now) == 0 &&
        now.st_dev == self->file.st_dev && now.st_ino == self->file.st_ino)
        unlink(self->address);
}

static void close_descriptor(socket_listener *self)
{
    if (self->descriptor >= 0)
        close(self->descriptor);
    self->descriptor = -1;
}

static void abandon(bp_listener *listener)
{
    close_descriptor((socket_listener *)listener);
    ((socket_listener *)listener)->abandoned = true;
}

static void destroy(bp_listener *listener)
{
    socket_listener *self = (socket_listener *)listener;
    bool on_loop = !self->abandoned && self->open_handles > 0;
    if (!self->abandoned)
        remove_own_file(self);
    if (on_loop) {
        uv_close((uv_handle_t *)&self->poll, on_handle_closed);
        uv_close((uv_handle_t *)&self->rest, on_handle_closed);
    }
    close_descriptor(self);
    if (!on_loop)
        bp_free(self->transport.allocator, self);
}

static void remove_if_stale(const bp_socket_name *name)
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

static int bind_file(socket_listener *self, const bp_socket_name *name)
{
    remove_if_stale(name);
    /* Linux gives the file the descriptor's mode, so it is never open to others. */
    if (fchmod(self->descriptor, S_IRUSR | S_IWUSR) != 0 ||
        bind(self->descriptor, &name->any, name->size) != 0)
        return -errno;
    memcpy(self->address, name->local.sun_path, sizeof self->address);
    return lstat(self->address, &self->file) == 0 ? 0 : -errno;
}

static int bind_port(socket_listener *self, bp_socket_name *name)
{
    int on = 1;
    setsockopt(self->descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(self->descriptor, &name->any, name->size) != 0 ||
        getsockname(self->descriptor, &name->any, &name->size) != 0)
        return -errno;
    char host[INET6_ADDRSTRLEN];
    bool version4 = name->any.sa_family == AF_INET;
    uv_ip_name(&name->any, host, sizeof host);
    self->listener.port = ntohs(name->version4.sin_port);
    snprintf(self->address, sizeof self->address, version4 ? "%s:%u" : "[%s]:%u", host,
             self->listener.port);
    return 0;
}

static int start(socket_listener *self, bp_socket_name *name)
{
    self->descriptor = bp_socket_open(name);
    if (self->descriptor < 0)
        return self->descriptor;
    int status = name->any.sa_family == AF_UNIX ? bind_file(self, name) : bind_port(self, name);
    if (status == 0 && listen(self->descriptor, SOMAXCONN) != 0)
        status = -errno;
    if (status == 0)
        status = uv_poll_init(self->transport.loop, &self->poll, self->descriptor);
    if (status != 0)
        return status;
    uv_timer_init(self->transport.loop, &self->rest);
    self->poll.data = self->rest.data = self;
    self->open_handles = 2;
    return uv_poll_start(&self->poll, UV_READABLE, on_poll);
}

bool bp_address_is_local(const bp_address *address)
{
    bp_socket_name name;
    return bp_socket_name_from(address, &name) && bp_socket_name_is_local(&name);
}

int bp_socket_listen(bp_transport transport, const char *address, bp_accept_handler on_accept,
                     void *user, bp_listener **listener, bp_error *error)
{
    bp_address parsed;
    bp_socket_name name;
    int status = bp_address_parse(address, &parsed, error);
    if (status != 0)
        return status;
    if (!bp_socket_name_from(&parsed, &name))
        return bp_fail(error, -EINVAL, "cannot listen on the name '%s'; give an IP address",
                       parsed.host);
    socket_listener *self = bp_allocate(transport.allocator, sizeof *self);
    if (!self)
        return bp_fail(error, -ENOMEM, "out of memory");
    self->listener =
        (bp_listener){abandon, destroy, self->address, 0, bp_socket_name_is_local(&name)};
    self->transport = transport;
    self->on_accept = on_accept;
    self->user = user;
    status = start(self, &name);
    if (status != 0) {
        destroy(&self->listener);
        return bp_fail(error, status, "cannot listen on %s: %s; choose another address", address,
                       uv_strerror(status));
    }
    *listener = &self->listener;
    return 0;
}
