/* The platform layer's trace files. Each is a watch that never polls, so that its descriptor has
 * the loop's care. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "provider/platform.h"
#include "schema/nettrace_writer.h"
#include "transport/endpoint.h"

/* Files are stamped by a coarse clock. */
#define STAMP_SLACK_MS 20

static int claim(int file)
{
    struct stat facts;
    if (fstat(file, &facts) < 0)
        return -errno;
    if (!S_ISREG(facts.st_mode))
        return 0;
    if (flock(file, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return -EBUSY;
    return ftruncate(file, 0) < 0 ? -errno : 0;
}

static long open_and_claim(void *path)
{
    int file = bp_system_descriptor(
        open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666));
    int status = file < 0 ? file : claim(file);
    if (status < 0 && file >= 0)
        close(file);
    return status < 0 ? status : file;
}

int bp_file_open(bp_loop *loop, const char *path, bp_file **file)
{
    static const bp_watch_handlers none = {0};
    bp_transport transport = bp_loop_transport(loop);
    bp_watch *watch = bp_watch_create(transport, &none, NULL);
    if (!watch)
        return -ENOMEM;
    int status = bp_watch_adopt(watch, bp_transport_call(transport, open_and_claim, (void *)path));
    if (status == 0)
        *file = (bp_file *)watch;
    else
        bp_watch_destroy(watch);
    return status;
}

bool bp_file_is_of_this_process(const char *path)
{
    struct stat facts;
    if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode) || facts.st_size == 0)
        return false;
    int64_t written_ms = (int64_t)facts.st_mtim.tv_sec * 1000 + facts.st_mtim.tv_nsec / 1000000;
    int64_t file_age_ms = bp_platform_unix_ms() - written_ms - STAMP_SLACK_MS;
    return file_age_ms <= 0 || (uint64_t)file_age_ms <= bp_endpoint_age_ms((uint64_t)getpid());
}

bool bp_file_move_own_trace(const char *path, const char *new_path)
{
    pid_t pid = 0;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (file < 0)
        return false;
    bool is_own =
        pread(file, &pid, sizeof pid, BP_WRITER_PID_OFFSET) == sizeof pid && pid == getpid();
    bool is_whole = flock(file, LOCK_EX | LOCK_NB) == 0;
    close(file);
    return is_own && is_whole && rename(path, new_path) == 0;
}

typedef struct {
    int descriptor;
    const void *bytes;
    size_t size;
} file_write;

static long write_quietly(void *argument)
{
    const file_write *task = argument;
    sigset_t raised;
    sigset_t before;
    sigemptyset(&raised);
    sigaddset(&raised, SIGPIPE);
    sigaddset(&raised, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &raised, &before);
    long written = bp_system_result(write(task->descriptor, task->bytes, task->size));
    if (written == -EPIPE || written == -EFBIG)
        sigtimedwait(&raised, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return written == -EAGAIN || written == -EINTR ? 0 : written;
}

ptrdiff_t bp_file_write(bp_file *file, const void *bytes, size_t size)
{
    const bp_watch *watch = (bp_watch *)file;
    return bp_transport_call(watch->transport, write_quietly,
                             &(file_write){watch->descriptor, bytes, size});
}

int bp_file_close(bp_file *file)
{
    if (!file)
        return 0;
    int status = bp_watch_close((bp_watch *)file);
    bp_watch_destroy((bp_watch *)file);
    return status;
}
