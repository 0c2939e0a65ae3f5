/* The platform layer's loop, on epoll.
 *
 * With a thread, its descriptors are the keeper's. Otherwise they are among the program's, which
 * may close them and reuse their numbers. Then each is known by its inode, and checked before a
 * turn. */
#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "provider/list.h"
#include "provider/platform.h"
#include "provider/platform_keeper.h"

enum { EVENTS_PER_RUN = 64 };

/* A thread without a keeper cannot sleep on descriptors that may vanish, so it looks this often. */
#define BUSY_LOOK_NS BP_MILLISECOND
#define IDLE_LOOK_NS (50 * BP_MILLISECOND)
#define BUSY_FOR_NS (100 * BP_MILLISECOND)

/* A number, and the file that it stood for. */
typedef struct {
    int number;
    dev_t device;
    ino_t inode;
} known_file;

typedef struct {
    bp_watch watch;
    bp_link link;
    known_file file;
    uint64_t due_ns;
    bool is_destroyed;
} loop_watch;

struct bp_loop {
    const bp_allocator *allocator;
    bool has_thread;
    bool is_abandoned;
    int poll_set;
    bp_link watches;
    bp_bell bell; /* wakes a thread */
    bp_keeper *keeper;

    /* Without a keeper. */
    known_file waker, woken; /* a socket pair; the second also tells the poll set from others */
    uint64_t last_event_ns;
};

static loop_watch *next_watch(const bp_loop *loop, const loop_watch *watch)
{
    bp_link *link = bp_list_next(&loop->watches, watch ? &watch->link : &loop->watches);
    return link ? BP_CONTAINER_OF(link, loop_watch, link) : NULL;
}

/* ---- Descriptors among the program's ---- */

static known_file note_file(int number)
{
    struct stat facts = {0};
    if (number >= 0)
        fstat(number, &facts);
    return (known_file){number, facts.st_dev, facts.st_ino};
}

static bool is_still_there(const known_file *noted)
{
    known_file now = note_file(noted->number);
    return now.inode != 0 && now.inode == noted->inode && now.device == noted->device;
}

static void close_if_there(const known_file *noted)
{
    if (is_still_there(noted))
        close(noted->number);
}

static int watch_waker(const bp_loop *loop, int operation)
{
    struct epoll_event event = {.events = EPOLLIN};
    return (int)bp_system_result(epoll_ctl(loop->poll_set, operation, loop->woken.number, &event));
}

/* All poll sets share one inode, but only ours holds our socket. */
static bool has_poll_set(const bp_loop *loop)
{
    return is_still_there(&loop->woken) && watch_waker(loop, EPOLL_CTL_MOD) == 0;
}

static int open_shared(bp_loop *loop)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) != 0)
        return -errno;
    loop->waker = note_file(bp_system_descriptor(pair[0]));
    loop->woken = note_file(bp_system_descriptor(pair[1]));
    loop->poll_set = bp_system_descriptor(epoll_create1(EPOLL_CLOEXEC));
    bool has_all = loop->waker.number >= 0 && loop->woken.number >= 0 && loop->poll_set >= 0;
    int status = has_all ? watch_waker(loop, EPOLL_CTL_ADD) : -EMFILE;
    if (status == 0)
        return 0;
    if (loop->poll_set >= 0)
        close(loop->poll_set);
    close_if_there(&loop->waker);
    close_if_there(&loop->woken);
    return status;
}

bool bp_loop_is_intact(const bp_loop *loop)
{
    if (loop->is_abandoned || loop->keeper)
        return !loop->is_abandoned;
    for (const loop_watch *self = NULL; (self = next_watch(loop, self));)
        if (self->watch.descriptor >= 0 && !is_still_there(&self->file))
            return false;
    return is_still_there(&loop->waker) && has_poll_set(loop);
}

/* Only closing is done, since a forked child shares the poll set with its parent. */
void bp_loop_abandon(bp_loop *loop)
{
    if (!loop->is_abandoned && !loop->keeper) {
        if (has_poll_set(loop))
            close(loop->poll_set);
        close_if_there(&loop->waker);
        close_if_there(&loop->woken);
        for (const loop_watch *self = NULL; (self = next_watch(loop, self));)
            if (self->watch.descriptor >= 0)
                close_if_there(&self->file);
    }
    loop->is_abandoned = true;
}

/* ---- What streams see ---- */

static long call(void *user, bp_descriptor_work work, void *argument)
{
    bp_loop *loop = user;
    if (loop->is_abandoned)
        return -EBADF;
    return loop->keeper ? bp_keeper_call(loop->keeper, work, argument) : work(argument);
}

long bp_loop_call(bp_loop *loop, bp_descriptor_work work, void *argument)
{
    return call(loop, work, argument);
}

static bp_watch *create_watch(bp_transport transport)
{
    bp_loop *loop = transport.loop;
    loop_watch *self = bp_allocate(loop->allocator, sizeof *self);
    if (!self)
        return NULL;
    self->due_ns = BP_NEVER;
    bp_list_append(&loop->watches, &self->link);
    return &self->watch;
}

static int adopt(bp_watch *watch)
{
    const bp_loop *loop = watch->transport.loop;
    if (!loop->keeper)
        ((loop_watch *)watch)->file = note_file(watch->descriptor);
    return 0;
}

typedef struct {
    bp_watch *watch;
    unsigned events;
} poll_change;

/* A descriptor that is in the set reports a hang-up even if no event is wanted. */
static long change_poll_set(void *argument)
{
    const poll_change *change = argument;
    const bp_watch *watch = change->watch;
    const bp_loop *loop = watch->transport.loop;
    struct epoll_event event = {.events = (change->events & BP_READABLE ? EPOLLIN : 0) |
                                          (change->events & BP_WRITABLE ? EPOLLOUT : 0),
                                .data.ptr = change->watch};
    int operation = watch->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    return bp_system_result(epoll_ctl(loop->poll_set, change->events ? operation : EPOLL_CTL_DEL,
                                      watch->descriptor, &event));
}

static int poll_for(bp_watch *watch, unsigned events)
{
    return (int)call(watch->transport.loop, change_poll_set, &(poll_change){watch, events});
}

/* Closing alone would leave it in the set for as long as a child has a copy. */
static long remove_and_close(void *argument)
{
    bp_watch *watch = argument;
    if (watch->events)
        change_poll_set(&(poll_change){watch, 0});
    return close(watch->descriptor) < 0 && errno != EINTR ? -errno : 0;
}

static int close_descriptor(bp_watch *watch)
{
    const bp_loop *loop = watch->transport.loop;
    return loop->is_abandoned ? 0 : (int)call(watch->transport.loop, remove_and_close, watch);
}

static void set_timer(bp_watch *watch, uint64_t delay_ms)
{
    ((loop_watch *)watch)->due_ns =
        delay_ms == BP_NO_TIMER ? BP_NEVER : bp_platform_now_ns() + delay_ms * BP_MILLISECOND;
}

static void destroy_watch(bp_watch *watch)
{
    ((loop_watch *)watch)->is_destroyed = true;
}

bp_transport bp_loop_transport(bp_loop *loop)
{
    static const bp_loop_methods methods = {call,      create_watch,  adopt,           poll_for,
                                            set_timer, destroy_watch, close_descriptor};
    return (bp_transport){&methods, loop, loop->allocator};
}

/* ---- Running ---- */

typedef struct {
    const bp_loop *loop;
    struct epoll_event events[EVENTS_PER_RUN];
} event_batch;

static long fetch_events(void *argument)
{
    event_batch *batch = argument;
    return epoll_wait(batch->loop->poll_set, batch->events, EVENTS_PER_RUN, 0);
}

static void deliver(const bp_loop *loop, const struct epoll_event *event)
{
    bp_watch *watch = event->data.ptr;
    if (!watch) {
        char wakes[256];
        while (recv(loop->woken.number, wakes, sizeof wakes, 0) == sizeof wakes)
            continue;
        return;
    }
    unsigned ready = (event->events & (EPOLLIN | EPOLLHUP) ? BP_READABLE : 0) |
                     (event->events & (EPOLLOUT | EPOLLHUP) ? BP_WRITABLE : 0);
    /* An earlier handler may have changed what is wanted, or closed it. */
    if (watch->events && (event->events & EPOLLERR))
        watch->handlers->on_ready(watch->user, BP_FAILED);
    else if (ready & watch->events)
        watch->handlers->on_ready(watch->user, ready & watch->events);
}

static void deliver_events(bp_loop *loop)
{
    if (loop->keeper && !bp_keeper_take_news(loop->keeper))
        return;
    event_batch batch;
    batch.loop = loop;
    long count = call(loop, fetch_events, &batch);
    for (long index = 0; index < count; index++)
        deliver(loop, &batch.events[index]);
    if (loop->keeper)
        bp_keeper_watch_again(loop->keeper);
    else if (count > 0)
        loop->last_event_ns = bp_platform_now_ns();
}

static void release_destroyed(bp_loop *loop)
{
    for (loop_watch *next = next_watch(loop, NULL), *self; (self = next);) {
        next = next_watch(loop, self);
        if (!self->is_destroyed)
            continue;
        bp_list_remove(&self->link);
        if (self->watch.handlers->on_release)
            self->watch.handlers->on_release(self->watch.user);
        bp_free(loop->allocator, self);
    }
}

void bp_loop_run(bp_loop *loop)
{
    deliver_events(loop);
    for (loop_watch *self = NULL; (self = next_watch(loop, self));) {
        if (self->is_destroyed || self->due_ns == BP_NEVER || self->due_ns > bp_platform_now_ns())
            continue;
        self->due_ns = BP_NEVER;
        self->watch.handlers->on_timer(self->watch.user);
    }
    release_destroyed(loop);
}

uint64_t bp_loop_patience(bp_loop *loop)
{
    uint64_t now_ns = bp_platform_now_ns();
    uint64_t due_ns = BP_NEVER;
    if (loop->has_thread && !loop->keeper)
        due_ns =
            now_ns + (now_ns - loop->last_event_ns < BUSY_FOR_NS ? BUSY_LOOK_NS : IDLE_LOOK_NS);
    for (const loop_watch *self = NULL; (self = next_watch(loop, self));) {
        if (self->is_destroyed || self->due_ns <= now_ns)
            return 0;
        due_ns = self->due_ns < due_ns ? self->due_ns : due_ns;
    }
    return due_ns == BP_NEVER ? BP_NEVER : due_ns - now_ns;
}

bool bp_loop_wait(bp_loop *loop, uint64_t timeout_ns)
{
    if (loop->has_thread)
        return bp_bell_wait(&loop->bell, timeout_ns);
    struct pollfd poll_set = {.fd = loop->poll_set, .events = POLLIN};
    struct timespec timeout = {(time_t)(timeout_ns / BP_SECOND), (long)(timeout_ns % BP_SECOND)};
    return ppoll(&poll_set, 1, &timeout, NULL) > 0;
}

void bp_loop_wake(bp_loop *loop)
{
    if (loop->has_thread)
        bp_bell_ring(&loop->bell);
    else if (is_still_there(&loop->waker))
        send(loop->waker.number, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

bool bp_loop_has_own_table(const bp_loop *loop)
{
    return loop->keeper != NULL;
}

bool bp_loop_saw_stop(bp_loop *loop, uint64_t since_ns)
{
    return bp_keeper_resumed_ns(loop->keeper) > since_ns;
}

int bp_loop_descriptor(bp_loop *loop)
{
    return loop->is_abandoned ? -EBADF : loop->poll_set;
}

/* ---- Its life ---- */

static void shut(bp_loop *loop)
{
    bp_loop_abandon(loop);
    release_destroyed(loop);
    bp_keeper_destroy(loop->allocator, loop->keeper);
    loop->keeper = NULL;
}

int bp_loop_renew(bp_loop *loop)
{
    shut(loop);
    loop->keeper = loop->has_thread ? bp_keeper_create(loop->allocator, &loop->bell) : NULL;
    if (loop->keeper)
        loop->poll_set = bp_keeper_poll_set(loop->keeper);
    int status = loop->keeper ? 0 : open_shared(loop);
    loop->is_abandoned = status < 0;
    return status;
}

int bp_loop_create(const bp_allocator *allocator, bool has_thread, bp_loop **loop)
{
    bp_loop *created = bp_allocate(allocator, sizeof *created);
    if (!created)
        return -ENOMEM;
    *created = (bp_loop){.allocator = allocator, .has_thread = has_thread, .is_abandoned = true};
    bp_list_init(&created->watches);
    int status = bp_loop_renew(created);
    if (status == 0)
        *loop = created;
    else
        bp_loop_destroy(created);
    return status;
}

void bp_loop_destroy(bp_loop *loop)
{
    if (!loop)
        return;
    shut(loop);
    bp_free(loop->allocator, loop);
}
