#include "server/live/hub.h"

#include <errno.h>

#include "server/live/inquiry.h"

#define SWEEP_MS 500
#define SWEEPS_TO_ADVERTISE 20
#define SWEEPS_TO_RECONNECT 6

typedef struct {
    live_hub *hub;
    bp_stream *stream;
    char *label;
    bp_buffer bytes;
    unsigned sweeps;
} newcomer;

typedef struct {
    live_peer peer;
    live_hub *hub;
    bp_ipc_advertisement advertisement;
    live_inquiry inquiry;
    bool arrived;
    unsigned absent_sweeps;
} member;

struct live_hub {
    live_hub_handlers handlers;
    uv_timer_t sweep;
    uint64_t last_id;
    BP_ARRAY(newcomer *) newcomers; /* both oldest first */
    BP_ARRAY(member *) members;
};

static void remove_pointer(void *items, size_t *count, const void *pointer)
{
    const void **pointers = items;
    size_t index = 0;
    while (pointers[index] != pointer)
        index++;
    memmove(pointers + index, pointers + index + 1, (--*count - index) * sizeof *pointers);
}

static void drop_newcomer(newcomer *self)
{
    remove_pointer(self->hub->newcomers.items, &self->hub->newcomers.count, self);
    bp_stream_destroy(self->stream);
    bp_buffer_fini(&self->bytes);
    bp_free(NULL, self->label);
    bp_free(NULL, self);
}

static void drop_member(member *self)
{
    live_hub *hub = self->hub;
    remove_pointer(hub->members.items, &hub->members.count, self);
    live_call_cancel(self->inquiry.call);
    live_target_disconnect(self->peer.target);
    if (self->arrived && hub->handlers.on_departure)
        hub->handlers.on_departure(hub->handlers.user, &self->peer);
    live_target_release(self->peer.target);
    bp_free(NULL, (char *)self->peer.label);
    bp_free(NULL, self);
}

static void on_identified(void *user, int status, const bp_error *error)
{
    (void)error;
    member *self = user;
    const live_hub_handlers *handlers = &self->hub->handlers;
    self->arrived = status == 0;
    if (!self->arrived)
        drop_member(self);
    else if (handlers->on_arrival)
        handlers->on_arrival(handlers->user, &self->peer);
}

static member *find_or_add(newcomer *source, const bp_ipc_advertisement *advertisement)
{
    live_hub *hub = source->hub;
    for (size_t index = 0; index < hub->members.count; index++) {
        member *known = hub->members.items[index];
        if (known->advertisement.pid == advertisement->pid &&
            memcmp(known->advertisement.cookie, advertisement->cookie, BP_IPC_COOKIE_BYTES) == 0)
            return known;
    }
    if (hub->members.count == LIVE_MAX_PEERS)
        return NULL;
    member *self = bp_allocate(NULL, sizeof *self);
    self->peer = (live_peer){++hub->last_id, source->label,
                             live_target_reversed(hub->sweep.loop, advertisement->pid)};
    source->label = NULL;
    self->hub = hub;
    self->advertisement = *advertisement;
    *bp_array_push(&hub->members) = self;
    live_inquiry_start(&self->inquiry, self->peer.target, on_identified, self);
    return self;
}

static void on_newcomer_data(void *user, const uint8_t *bytes, size_t size)
{
    newcomer *self = user;
    bp_ipc_advertisement advertisement;
    bp_buffer_put(&self->bytes, bytes, size);
    int status = bp_ipc_read_advertisement(self->bytes.bytes, self->bytes.size, &advertisement);
    if (status == -EAGAIN)
        return;
    member *owner = status == 0 ? find_or_add(self, &advertisement) : NULL;
    if (owner) {
        owner->absent_sweeps = 0;
        live_target_offer(owner->peer.target, self->stream);
        self->stream = NULL;
    }
    drop_newcomer(self);
}

static void on_newcomer_end(void *user, int status)
{
    (void)status;
    drop_newcomer(user);
}

/* It counts sweeps and not time, so that nobody is dropped because this process was held up. */
static void on_sweep(uv_timer_t *timer)
{
    live_hub *hub = timer->data;
    for (size_t index = hub->newcomers.count; index-- > 0;)
        if (++hub->newcomers.items[index]->sweeps > SWEEPS_TO_ADVERTISE)
            drop_newcomer(hub->newcomers.items[index]);
    for (size_t index = hub->members.count; index-- > 0;) {
        member *self = hub->members.items[index];
        if (live_target_is_connected(self->peer.target))
            self->absent_sweeps = 0;
        else if (++self->absent_sweeps > SWEEPS_TO_RECONNECT)
            drop_member(self);
    }
}

live_hub *live_hub_create(uv_loop_t *loop, const live_hub_handlers *handlers)
{
    live_hub *hub = bp_allocate(NULL, sizeof *hub);
    hub->handlers = *handlers;
    uv_timer_init(loop, &hub->sweep);
    hub->sweep.data = hub;
    uv_timer_start(&hub->sweep, on_sweep, SWEEP_MS, SWEEP_MS);
    return hub;
}

static void on_closed(uv_handle_t *timer)
{
    bp_free(NULL, timer->data);
}

void live_hub_destroy(live_hub *hub)
{
    if (!hub)
        return;
    hub->handlers = (live_hub_handlers){0};
    for (size_t index = hub->newcomers.count; index-- > 0;)
        drop_newcomer(hub->newcomers.items[index]);
    for (size_t index = hub->members.count; index-- > 0;)
        drop_member(hub->members.items[index]);
    bp_array_fini(&hub->newcomers);
    bp_array_fini(&hub->members);
    uv_close((uv_handle_t *)&hub->sweep, on_closed);
}

void live_hub_adopt(live_hub *hub, bp_stream *stream, const char *label)
{
    /* The oldest makes way, so that silent connections cannot keep others out. */
    if (hub->newcomers.count == LIVE_MAX_NEWCOMERS)
        drop_newcomer(hub->newcomers.items[0]);
    newcomer *self = bp_allocate(NULL, sizeof *self);
    *self = (newcomer){
        .hub = hub, .stream = stream, .label = label ? bp_copy_string(NULL, label) : NULL};
    *bp_array_push(&hub->newcomers) = self;
    bp_stream_set_handlers(
        stream, &(bp_stream_handlers){.on_data = on_newcomer_data, .on_end = on_newcomer_end},
        self);
}

const live_peer *live_hub_next(const live_hub *hub, size_t *position)
{
    while (*position < hub->members.count) {
        const member *self = hub->members.items[(*position)++];
        if (self->arrived)
            return &self->peer;
    }
    return NULL;
}

const live_peer *live_hub_find(const live_hub *hub, uint64_t id)
{
    size_t position = 0;
    const live_peer *peer = live_hub_next(hub, &position);
    while (peer && peer->id != id)
        peer = live_hub_next(hub, &position);
    return peer;
}
