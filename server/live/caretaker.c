#include "server/live/caretaker.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "server/live/hub.h"
#include "server/live/procfs.h"
#include "server/live/session.h"
#include "transport/listener.h"
#include "transport/uv_loop.h"

#define CHECK_MS 1000
/* One search can miss a process that forks and exits meanwhile. */
#define SEARCHES_IN_VAIN 2

typedef struct {
    const char *socket_path;
    uint64_t heir; /* a process that has the path, or 0 */
    unsigned searches_in_vain;
} caretaker;

static uint64_t find_heir(const char *socket_path)
{
    procfs_numbers pids = {0};
    procfs_list(&pids);
    uint64_t heir = 0;
    for (size_t index = 0; index < pids.count && heir == 0; index++)
        if (procfs_environment_mentions(pids.items[index], socket_path))
            heir = pids.items[index];
    bp_array_fini(&pids);
    return heir;
}

static void on_check(uv_timer_t *timer)
{
    caretaker *self = timer->data;
    if (!procfs_environment_mentions(self->heir, self->socket_path))
        self->heir = find_heir(self->socket_path);
    self->searches_in_vain = self->heir != 0 ? 0 : self->searches_in_vain + 1;
    if (self->searches_in_vain == SEARCHES_IN_VAIN)
        uv_stop(timer->loop);
}

static void on_arrival(void *user, const live_peer *peer)
{
    (void)user;
    live_resume(peer->target);
}

static void on_accept(void *hub, bp_stream *stream)
{
    live_hub_adopt(hub, stream, NULL);
}

static void take_care(const char *socket_path)
{
    uv_loop_t loop;
    if (uv_loop_init(&loop) != 0)
        return;
    live_hub *hub = live_hub_create(&loop, &(live_hub_handlers){.on_arrival = on_arrival});
    bp_listener *listener = NULL;
    if (bp_socket_listen(bp_uv_transport(&loop), socket_path, on_accept, hub, &listener, NULL))
        return;
    chmod(socket_path, 0666); /* descendants may have become any user */
    caretaker self = {.socket_path = socket_path};
    uv_timer_t check = {.data = &self};
    uv_timer_init(&loop, &check);
    uv_timer_start(&check, on_check, 0, CHECK_MS);
    uv_run(&loop, UV_RUN_DEFAULT);
    bp_listener_destroy(listener);
}

/* musl has no closefrom(). */
static void close_inherited(void)
{
    if (syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0) == 0)
        return;
    for (long descriptor = sysconf(_SC_OPEN_MAX); descriptor > STDERR_FILENO; descriptor--)
        close((int)descriptor);
}

static bool leave_surroundings(void)
{
    int nothing = open("/dev/null", O_RDWR);
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        dup2(nothing, descriptor);
    close_inherited();
    return nothing >= 0 && setsid() >= 0 && chdir("/") == 0;
}

void live_leave_caretaker(const char *socket_path)
{
    if (fork() != 0)
        return;
    if (leave_surroundings())
        take_care(socket_path);
    _exit(EXIT_SUCCESS);
}
