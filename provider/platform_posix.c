/* The platform layer for Linux, but for its loop. */
#include "provider/platform.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "transport/endpoint.h"

#if defined(__x86_64__)
#define ARCHITECTURE "x64"
#elif defined(__aarch64__)
#define ARCHITECTURE "arm64"
#elif defined(__i386__)
#define ARCHITECTURE "x86"
#elif defined(__arm__)
#define ARCHITECTURE "arm32"
#else
#define ARCHITECTURE "Unknown"
#endif

enum { MAX_COMMAND_LINE_BYTES = 4096 };

const bool bp_platform_is_event_driven = false;

/* ---- Time ---- */

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * BP_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t bp_platform_now_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t bp_platform_unix_ms(void)
{
    return (int64_t)(read_clock(CLOCK_REALTIME) / BP_MILLISECOND);
}

/* ---- The process ---- */

static void put_command_line(bp_buffer *command_line)
{
    char text[MAX_COMMAND_LINE_BYTES];
    int file = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    ssize_t size = read(file, text, sizeof text);
    close(file);
    for (ssize_t index = 0; index < size; index++)
        if (text[index] == 0)
            text[index] = ' ';
    if (size > 0)
        bp_utf8_put_repaired(command_line, text, (size_t)size - 1);
}

void bp_platform_describe_process(bp_process_facts *facts, bp_buffer *command_line)
{
    *facts = (bp_process_facts){.pid = (uint32_t)getpid(),
                                .processor_count = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN),
                                .system = "Linux",
                                .architecture = ARCHITECTURE};
    if (getrandom(facts->cookie, sizeof facts->cookie, GRND_NONBLOCK) < 0) {
        uint64_t unique[] = {bp_hash_number(facts->pid), read_clock(CLOCK_REALTIME)};
        memcpy(facts->cookie, unique, sizeof unique);
    }
    put_command_line(command_line);
}

void *bp_platform_add_label(const char *runtime_name, const char *runtime_version)
{
    return bp_endpoint_add_label(runtime_name, runtime_version);
}

void bp_platform_remove_label(void *label)
{
    bp_endpoint_remove_label(label);
}

const char *bp_platform_variable(const char *name)
{
    const char *value = secure_getenv(name); /* a set-user-id program takes no orders from it */
    return value && *value ? value : NULL;
}

int bp_platform_watch_process(const bp_process_hooks *hooks)
{
    if (atexit(hooks->at_exit) != 0)
        return -ENOMEM;
    return -pthread_atfork(hooks->before_fork, hooks->after_fork_in_parent,
                           hooks->after_fork_in_child);
}

/* ---- Locks and the thread ---- */

struct bp_lock {
    pthread_mutex_t mutex;
};

static _Thread_local unsigned locks_held;

bp_lock *bp_lock_create(const bp_allocator *allocator)
{
    bp_lock *lock = bp_allocate(allocator, sizeof *lock);
    if (lock)
        pthread_mutex_init(&lock->mutex, NULL);
    return lock;
}

void bp_lock_destroy(const bp_allocator *allocator, bp_lock *lock)
{
    if (lock)
        pthread_mutex_destroy(&lock->mutex);
    bp_free(allocator, lock);
}

bp_lock *bp_lock_of_process(void)
{
    static bp_lock lock = {PTHREAD_MUTEX_INITIALIZER};
    return &lock;
}

void bp_lock_acquire(bp_lock *lock)
{
    locks_held++;
    pthread_mutex_lock(&lock->mutex);
}

bool bp_lock_try_acquire(bp_lock *lock)
{
    locks_held++;
    bool acquired = pthread_mutex_trylock(&lock->mutex) == 0;
    locks_held -= !acquired;
    return acquired;
}

void bp_lock_release(bp_lock *lock)
{
    pthread_mutex_unlock(&lock->mutex);
    locks_held--;
}

bool bp_lock_any_held(void)
{
    return locks_held > 0;
}

struct bp_thread {
    pthread_t handle;
    void (*run)(void *user);
    void *user;
};

static void *run_thread(void *argument)
{
    bp_thread *thread = argument;
    pthread_setname_np(pthread_self(), "blockpipe");
    thread->run(thread->user);
    return NULL;
}

int bp_thread_start(const bp_allocator *allocator, void (*run)(void *user), void *user,
                    bp_thread **thread)
{
    bp_thread *started =
        bp_copy(allocator, &(bp_thread){.run = run, .user = user}, sizeof *started);
    if (!started)
        return -ENOMEM;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int status = -pthread_create(&started->handle, NULL, run_thread, started);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (status < 0)
        bp_free(allocator, started);
    else
        *thread = started;
    return status;
}

void bp_thread_join(const bp_allocator *allocator, bp_thread *thread)
{
    if (thread)
        pthread_join(thread->handle, NULL);
    bp_free(allocator, thread);
}

void bp_thread_forget(const bp_allocator *allocator, bp_thread *thread)
{
    bp_free(allocator, thread);
}

/* ---- Trace files ---- */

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

int bp_file_open(const char *path)
{
    int opened = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666);
    if (opened < 0)
        return -errno;
    /* With a standard stream closed, the program would otherwise print into the trace. */
    int file = fcntl(opened, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int status = file < 0 ? -errno : claim(file);
    close(opened);
    if (status < 0 && file >= 0)
        close(file);
    return status < 0 ? status : file;
}

ptrdiff_t bp_file_write(int file, const void *bytes, size_t size)
{
    sigset_t raised;
    sigset_t before;
    sigemptyset(&raised);
    sigaddset(&raised, SIGPIPE);
    sigaddset(&raised, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &raised, &before);
    ptrdiff_t written = write(file, bytes, size);
    if (written < 0)
        written = errno == EAGAIN || errno == EINTR ? 0 : -errno;
    if (written == -EPIPE || written == -EFBIG)
        sigtimedwait(&raised, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return written;
}

int bp_file_close(int file)
{
    return close(file) < 0 && errno != EINTR ? -errno : 0;
}
