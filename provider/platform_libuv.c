/* The platform layer's loop, on libuv. */
#include <errno.h>
#include <poll.h>
#include <unistd.h>
#include <uv.h>

#include "provider/platform.h"
#include "provider/platform_descriptors.h"
#include "transport/endpoint.h"

struct bp_loop {
    uv_loop_t uv;
    uv_async_t waker;
    bp_descriptor backend;
    bp_descriptor pipe; /* tells the loop apart, since all epoll descriptors share one inode */
    bool is_abandoned;
    const bp_allocator *allocator;
};

int bp_loop_create(const bp_allocator *allocator, bp_loop **loop)
{
    bp_loop *created = bp_allocate(allocator, sizeof *created);
    if (!created)
        return -ENOMEM;
    created->allocator = allocator;
    int status = bp_descriptors_init_loop(&created->uv);
    if (status == 0 && (status = uv_async_init(&created->uv, &created->waker, NULL)) < 0)
        uv_loop_close(&created->uv);
    if (status < 0) {
        bp_free(allocator, created);
        return status;
    }
    created->backend = bp_descriptor_note(uv_backend_fd(&created->uv));
    created->pipe = bp_descriptor_note(created->uv.signal_pipefd[0]);
    *loop = created;
    return 0;
}

void bp_loop_destroy(bp_loop *loop)
{
    if (loop && loop->is_abandoned) {
        bp_free(loop->allocator, loop);
        return;
    }
    if (!loop || !bp_loop_is_intact(loop))
        return;
    uv_close((uv_handle_t *)&loop->waker, NULL);
    uv_run(&loop->uv, UV_RUN_DEFAULT);
    if (uv_loop_close(&loop->uv) == 0)
        bp_free(loop->allocator, loop);
}

bp_transport bp_loop_transport(bp_loop *loop)
{
    return (bp_transport){&loop->uv, loop->allocator};
}

int bp_loop_descriptor(bp_loop *loop)
{
    return uv_backend_fd(&loop->uv);
}

void bp_loop_run(bp_loop *loop)
{
    uv_run(&loop->uv, UV_RUN_NOWAIT);
}

uint64_t bp_loop_patience(bp_loop *loop)
{
#if UV_VERSION_HEX < 0x012D00
    /* A new watcher reaches the kernel only in the next run. Later versions say so themselves. */
    if (loop->uv.watcher_queue[0] != (void *)loop->uv.watcher_queue)
        return 0;
#endif
    int timeout_ms = uv_backend_timeout(&loop->uv);
    return timeout_ms < 0 ? BP_NEVER : (uint64_t)timeout_ms * BP_MILLISECOND;
}

/* libuv's own timers count whole milliseconds, which is too coarse to sample by. */
bool bp_loop_wait(bp_loop *loop, uint64_t timeout_ns)
{
    struct pollfd backend = {.fd = uv_backend_fd(&loop->uv), .events = POLLIN};
    struct timespec timeout = {(time_t)(timeout_ns / BP_SECOND), (long)(timeout_ns % BP_SECOND)};
    return ppoll(&backend, 1, &timeout, NULL) > 0;
}

bool bp_loop_is_intact(const bp_loop *loop)
{
    return !loop->is_abandoned && bp_descriptor_is_same(&loop->backend) &&
           bp_descriptor_is_same(&loop->pipe);
}

void bp_loop_wake(bp_loop *loop)
{
    if (bp_loop_is_intact(loop))
        uv_async_send(&loop->waker);
}

/* libuv has no call for this: closing its handles would edit the poll set, which the parent shares.
 * The io_uring of its newer versions stays open in the child, unused, until exec. */
void bp_loop_abandon(bp_loop *loop)
{
    static volatile uv_loop_t unfreeable; /* keeps its few hundred bytes from looking like a leak */
    int descriptors[] = {loop->uv.backend_fd, loop->uv.async_io_watcher.fd,
                         loop->uv.signal_pipefd[0], loop->uv.signal_pipefd[1]};
    for (size_t index = 0; index < sizeof descriptors / sizeof *descriptors; index++)
        close(descriptors[index]);
    unfreeable = loop->uv;
    (void)unfreeable;
    loop->uv.backend_fd = -1;
    loop->is_abandoned = true;
}

int bp_loop_listen(bp_loop *loop, bp_accept_handler on_accept, void *user, bp_listener **listener,
                   bp_error *error)
{
    bp_buffer address = {.allocator = loop->allocator};
    bp_buffer_put_text(&address, "unix:");
    bp_endpoint_put_own_path(&address);
    const char *text = bp_buffer_text(&address);
    int status = address.failed ? bp_fail(error, -ENOMEM, "out of memory")
                                : bp_socket_listen(bp_loop_transport(loop), text, on_accept, user,
                                                   listener, error);
    bp_buffer_fini(&address);
    return status;
}
