#include "transport/uv_loop.h"

#include <unistd.h>
#include <uv.h>

typedef struct {
    bp_watch watch;
    uv_timer_t timer;
    uv_poll_t poll;
    bool has_poll;
    unsigned open_handles;
} uv_watch;

static long call(void *loop, bp_descriptor_work work, void *argument)
{
    (void)loop;
    return work(argument);
}

static bp_watch *create(bp_transport transport)
{
    uv_watch *self = bp_allocate(transport.allocator, sizeof *self);
    if (!self)
        return NULL;
    uv_timer_init(transport.loop, &self->timer);
    self->timer.data = self->poll.data = self;
    self->open_handles = 1;
    return &self->watch;
}

static int adopt(bp_watch *watch)
{
    uv_watch *self = (uv_watch *)watch;
    int status = uv_poll_init(watch->transport.loop, &self->poll, watch->descriptor);
    self->has_poll = status == 0;
    self->open_handles += self->has_poll;
    return status;
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    bp_watch *watch = poll->data;
    unsigned ready =
        (events & UV_READABLE ? BP_READABLE : 0) | (events & UV_WRITABLE ? BP_WRITABLE : 0);
    watch->handlers->on_ready(watch->user, status < 0 ? BP_FAILED : ready);
}

static int poll_for(bp_watch *watch, unsigned events)
{
    int wanted =
        (events & BP_READABLE ? UV_READABLE : 0) | (events & BP_WRITABLE ? UV_WRITABLE : 0);
    return uv_poll_start(&((uv_watch *)watch)->poll, wanted, on_poll);
}

static void on_timer(uv_timer_t *timer)
{
    bp_watch *watch = timer->data;
    watch->handlers->on_timer(watch->user);
}

static void set_timer(bp_watch *watch, uint64_t delay_ms)
{
    uv_watch *self = (uv_watch *)watch;
    if (delay_ms == BP_NO_TIMER)
        uv_timer_stop(&self->timer);
    else
        uv_timer_start(&self->timer, on_timer, delay_ms, 0);
}

static void on_handle_closed(uv_handle_t *handle)
{
    uv_watch *self = handle->data;
    if (--self->open_handles > 0)
        return;
    bp_watch released = self->watch;
    bp_free(released.transport.allocator, self);
    released.handlers->on_release(released.user);
}

static int close_descriptor(bp_watch *watch)
{
    uv_watch *self = (uv_watch *)watch;
    if (self->has_poll)
        uv_close((uv_handle_t *)&self->poll, on_handle_closed);
    return (int)bp_system_result(close(watch->descriptor));
}

static void destroy(bp_watch *watch)
{
    uv_close((uv_handle_t *)&((uv_watch *)watch)->timer, on_handle_closed);
}

bp_transport bp_uv_transport(struct uv_loop_s *loop)
{
    static const bp_loop_methods methods = {call,      create,  adopt,           poll_for,
                                            set_timer, destroy, close_descriptor};
    return (bp_transport){&methods, loop, NULL};
}
