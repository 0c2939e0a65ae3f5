#include "provider/platform_keeper.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/own_descriptors.h"
#include "base/own_thread.h"

struct bp_keeper {
    pid_t pid;
    pthread_t thread;
    bp_bell asked, answered;
    bp_descriptor_work work; /* NULL ends the thread */
    void *argument;
    long result;

    pthread_t watcher;
    int poll_set;
    int knock;   /* an eventfd, at which the watcher rings `answered_knock` */
    int watched; /* an epoll descriptor with both of those */
    bp_bell answered_knock;
    bp_bell *news;
    atomic_bool has_news, is_ending;
    _Atomic uint64_t resumed_ns;
};

/* ---- The watcher ---- */

/* With all signals blocked, only a stop ends epoll_wait() early. */
static void *watch(void *argument)
{
    bp_keeper *self = argument;
    while (!self->is_ending) {
        struct epoll_event event;
        eventfd_t knocks = 0;
        if (epoll_wait(self->watched, &event, 1, -1) < 0) {
            if (errno != EINTR)
                break;
            self->resumed_ns = bp_platform_now_ns();
        } else if (event.data.fd == self->poll_set) {
            self->has_news = true;
            bp_bell_ring(self->news);
        } else if (eventfd_read(self->knock, &knocks) == 0) {
            bp_bell_ring(&self->answered_knock);
        }
    }
    return NULL;
}

static int set_watched(const bp_keeper *self, int operation, int descriptor, uint32_t flags)
{
    struct epoll_event event = {.events = EPOLLIN | flags, .data.fd = descriptor};
    return epoll_ctl(self->watched, operation, descriptor, &event);
}

static long knock(void *argument)
{
    return eventfd_write(((bp_keeper *)argument)->knock, 1);
}

static long watch_again(void *argument)
{
    const bp_keeper *self = argument;
    return set_watched(self, EPOLL_CTL_MOD, self->poll_set, EPOLLONESHOT);
}

/* ---- The keeper ---- */

static bool set_up(bp_keeper *self)
{
    if (!bp_own_descriptors())
        return false;
    /* These three also fill the standard streams' numbers, where the C library may print. */
    self->knock = eventfd(0, EFD_NONBLOCK);
    self->watched = epoll_create1(0);
    self->poll_set = epoll_create1(0);
    return self->knock >= 0 && self->watched >= 0 && self->poll_set >= 0 &&
           set_watched(self, EPOLL_CTL_ADD, self->knock, 0) == 0 &&
           set_watched(self, EPOLL_CTL_ADD, self->poll_set, EPOLLONESHOT) == 0 &&
           bp_own_thread_start(&self->watcher, "poll", watch, self) == 0;
}

static void *keep(void *argument)
{
    bp_keeper *self = argument;
    bool is_set_up = set_up(self);
    self->result = is_set_up;
    bp_bell_ring(&self->answered);
    if (!is_set_up)
        return NULL;
    while (bp_bell_wait(&self->asked, BP_NEVER) && self->work) {
        self->result = self->work(self->argument);
        bp_bell_ring(&self->answered);
    }
    self->is_ending = true;
    knock(self);
    pthread_join(self->watcher, NULL);
    return NULL;
}

static bool may_have_own_table(void)
{
#ifdef __SANITIZE_THREAD__ /* it takes equal numbers for the same descriptor */
    return false;
#else
    return !bp_platform_is_sandboxed();
#endif
}

bp_keeper *bp_keeper_create(const bp_allocator *allocator, bp_bell *news)
{
    bp_keeper *self = may_have_own_table() ? bp_allocate(allocator, sizeof *self) : NULL;
    if (!self)
        return NULL;
    self->pid = getpid();
    self->news = news;
    if (bp_own_thread_start(&self->thread, "io", keep, self) == 0) {
        bp_bell_wait(&self->answered, BP_NEVER);
        if (self->result)
            return self;
        pthread_join(self->thread, NULL);
    }
    bp_free(allocator, self);
    return NULL;
}

void bp_keeper_destroy(const bp_allocator *allocator, bp_keeper *keeper)
{
    if (keeper && keeper->pid == getpid()) {
        keeper->work = NULL;
        bp_bell_ring(&keeper->asked);
        pthread_join(keeper->thread, NULL);
    }
    bp_free(allocator, keeper);
}

long bp_keeper_call(bp_keeper *keeper, bp_descriptor_work work, void *argument)
{
    keeper->work = work;
    keeper->argument = argument;
    bp_bell_ring(&keeper->asked);
    bp_bell_wait(&keeper->answered, BP_NEVER);
    return keeper->result;
}

int bp_keeper_poll_set(const bp_keeper *keeper)
{
    return keeper->poll_set;
}

bool bp_keeper_take_news(bp_keeper *keeper)
{
    return atomic_exchange(&keeper->has_news, false);
}

void bp_keeper_watch_again(bp_keeper *keeper)
{
    bp_keeper_call(keeper, watch_again, keeper);
}

/* The watcher may not have run yet since the process went on. */
uint64_t bp_keeper_resumed_ns(bp_keeper *keeper)
{
    if (bp_keeper_call(keeper, knock, keeper) == 0)
        bp_bell_wait(&keeper->answered_knock, BP_SECOND);
    return keeper->resumed_ns;
}
