#include "server/live/target.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/buffer.h"
#include "server/support/format.h"
#include "transport/address.h"
#include "transport/endpoint.h"
#include "transport/uv_loop.h"

#define MAX_IDLE_STREAMS 8

typedef struct {
    live_stream_handler handler;
    void *user;
    bool served;
} borrower;

struct live_target {
    uv_loop_t *loop;
    unsigned references;
    char *name;
    char *address; /* NULL if the process connects to us */
    int folder;    /* held open to shorten the address, or -1 */
    live_identity identity;
    bool disconnected;
    bp_stream *idle[MAX_IDLE_STREAMS]; /* NULL where there is none */
    BP_ARRAY(borrower) borrowers;
};

static live_target *create(uv_loop_t *loop, const char *address, uint64_t pid)
{
    live_target *target = bp_allocate(NULL, sizeof *target);
    char *name =
        pid != 0 || !address ? format_text("process %" PRIu64, pid) : bp_copy_string(NULL, address);
    *target = (live_target){.loop = loop,
                            .references = 1,
                            .name = name,
                            .address = address ? bp_copy_string(NULL, address) : NULL,
                            .folder = -1,
                            .identity.pid = pid};
    return target;
}

live_target *live_target_at(uv_loop_t *loop, const char *address)
{
    return create(loop, address, 0);
}

live_target *live_target_reversed(uv_loop_t *loop, uint64_t pid)
{
    return create(loop, NULL, pid);
}

/* A path that fitted in the process may no longer fit behind /proc/PID/root. */
static void shorten_address(live_target *target)
{
    char *slash = strrchr(target->address, '/');
    *slash = 0;
    target->folder = open(target->address, O_PATH | O_DIRECTORY | O_CLOEXEC);
    *slash = '/';
    if (target->folder < 0)
        return;
    char *address = format_text("/proc/self/fd/%d%s", target->folder, slash);
    bp_free(NULL, target->address);
    target->address = address;
}

static live_target *create_at_path(uv_loop_t *loop, const char *path, uint64_t pid)
{
    live_target *target = create(loop, path, pid);
    if (strlen(path) > BP_MAX_SOCKET_PATH_BYTES)
        shorten_address(target);
    return target;
}

live_target *live_target_of_process(uv_loop_t *loop, const live_process *process)
{
    return create_at_path(loop, process->socket_path, process->pid);
}

live_target *live_target_companion(live_target *target, bool was_launched)
{
    live_process process = {0};
    bp_buffer path = {0};
    if (target->address)
        bp_buffer_put_text(&path, target->address);
    else if (was_launched && live_find_pid(target->identity.pid, &process, NULL) == 0)
        bp_buffer_put_text(&path, process.socket_path);
    live_process_fini(&process);
    live_target *companion = NULL;
    if (bp_endpoint_make_companion(&path) && access(bp_buffer_text(&path), F_OK) == 0)
        companion = create_at_path(target->loop, bp_buffer_text(&path), target->identity.pid);
    target->identity.has_companion = companion != NULL;
    bp_buffer_fini(&path);
    return companion;
}

live_target *live_target_retain(live_target *target)
{
    target->references++;
    return target;
}

static void close_idle_streams(live_target *target)
{
    for (size_t index = 0; index < MAX_IDLE_STREAMS; index++) {
        bp_stream_destroy(target->idle[index]);
        target->idle[index] = NULL;
    }
}

void live_target_release(live_target *target)
{
    if (!target || --target->references > 0)
        return;
    close_idle_streams(target);
    if (target->folder >= 0)
        close(target->folder);
    bp_array_fini(&target->borrowers);
    bp_free(NULL, target->identity.runtime);
    bp_free(NULL, target->identity.command);
    bp_free(NULL, target->address);
    bp_free(NULL, target->name);
    bp_free(NULL, target);
}

const live_identity *live_target_identity(const live_target *target)
{
    return target->identity.runtime ? &target->identity : NULL;
}

uv_loop_t *live_target_loop(const live_target *target)
{
    return target->loop;
}

const char *live_target_name(const live_target *target)
{
    return target->name;
}

void live_target_set_identity(live_target *target, live_identity identity)
{
    if (live_target_identity(target)) {
        bp_free(NULL, identity.runtime);
        bp_free(NULL, identity.command);
        return;
    }
    if (target->identity.pid != 0)
        identity.pid = target->identity.pid;
    target->identity = identity;
}

static void explain_connect_failure(const char *address, int status, bp_error *error)
{
    struct stat file;
    if (status == -ECONNREFUSED && stat(address, &file) == 0 && !S_ISSOCK(file.st_mode))
        bp_fail(error, status, "%s is not a socket; 'blockpipe ps --json' lists the live ones",
                address);
    else if (status == -ECONNREFUSED)
        bp_fail(error, status,
                "nobody listens on %s: the socket is stale; 'blockpipe ps' lists the live ones",
                address);
    else if (status == -ENOENT)
        bp_fail(error, status, "there is no socket %s; 'blockpipe ps' lists the live ones",
                address);
    else if (status == -EACCES)
        bp_fail(error, status, "%s belongs to another user; run as that user or as root", address);
}

static void connect_for(live_target *target, live_stream_handler handler, void *user)
{
    bp_stream *stream = NULL;
    bp_error error;
    int status = bp_stream_connect(bp_uv_transport(target->loop), target->address, &stream, &error);
    explain_connect_failure(target->address, status, &error);
    handler(user, stream, &error);
}

static void refuse(const live_target *target, live_stream_handler handler, void *user)
{
    bp_error error;
    bp_fail(&error, -ENOTCONN, "%s is no longer connected", target->name);
    handler(user, NULL, &error);
}

static bp_stream *take_idle_stream(live_target *target)
{
    bp_stream *stream = NULL;
    for (size_t index = 0; index < MAX_IDLE_STREAMS && !stream; index++) {
        stream = target->idle[index];
        target->idle[index] = NULL;
    }
    return stream;
}

void live_target_borrow(live_target *target, live_stream_handler handler, void *user)
{
    if (target->address) {
        connect_for(target, handler, user);
    } else if (target->disconnected) {
        refuse(target, handler, user);
    } else {
        bp_stream *stream = take_idle_stream(target);
        *bp_array_push(&target->borrowers) = (borrower){handler, user, stream != NULL};
        if (stream)
            handler(user, stream, NULL);
    }
}

void live_target_return(live_target *target, void *user)
{
    size_t kept = 0;
    for (size_t index = 0; index < target->borrowers.count; index++)
        if (target->borrowers.items[index].user != user)
            target->borrowers.items[kept++] = target->borrowers.items[index];
    target->borrowers.count = kept;
}

static borrower *first_borrower(const live_target *target, bool served)
{
    for (size_t index = 0; index < target->borrowers.count; index++)
        if (target->borrowers.items[index].served == served)
            return &target->borrowers.items[index];
    return NULL;
}

static void on_idle_end(void *user, int status)
{
    (void)status;
    bp_stream **slot = user;
    bp_stream_destroy(*slot);
    *slot = NULL;
}

void live_target_offer(live_target *target, bp_stream *stream)
{
    borrower *waiting = first_borrower(target, false);
    if (waiting) {
        waiting->served = true;
        waiting->handler(waiting->user, stream, NULL);
        return;
    }
    for (bp_stream **slot = target->idle; slot < target->idle + MAX_IDLE_STREAMS; slot++) {
        if (!*slot) {
            *slot = stream;
            bp_stream_set_handlers(stream, &(bp_stream_handlers){.on_end = on_idle_end}, slot);
            return;
        }
    }
    bp_stream_destroy(stream);
}

bool live_target_is_connected(const live_target *target)
{
    for (size_t index = 0; index < MAX_IDLE_STREAMS; index++)
        if (target->idle[index])
            return true;
    return first_borrower(target, true) != NULL;
}

void live_target_disconnect(live_target *target)
{
    target->disconnected = true;
    close_idle_streams(target);
    for (borrower *waiting; (waiting = first_borrower(target, false));) {
        waiting->served = true;
        refuse(target, waiting->handler, waiting->user);
    }
}
