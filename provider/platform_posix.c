/* The platform layer for Linux, but for its loop and its files. */
#include "provider/platform.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/own_thread.h"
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

enum { MAX_COMMAND_LINE_BYTES = 4096, MOST_FILES_TO_SWEEP = 2000 };

enum { THREAD_CLOCK_BITS = 6, MOST_THREAD_IDS = 1 << 22 };

const bool bp_platform_is_event_driven = false;

/* Settled when an endpoint opens: getenv() in a sample would race with the program's setenv(). */
static atomic_bool is_sandboxed;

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

/* Another thread's clock is numbered as pthread_getcpuclockid() does it. */
bp_thread_usage bp_platform_thread_usage(uint64_t thread_id)
{
    clockid_t clock = thread_id ? (clockid_t)(~(unsigned)thread_id << 3 | THREAD_CLOCK_BITS)
                                : CLOCK_THREAD_CPUTIME_ID;
    struct timespec used;
    struct rusage own;
    if (thread_id >= MOST_THREAD_IDS || clock_gettime(clock, &used) != 0)
        return (bp_thread_usage){0};
    bool has_own = !thread_id && !is_sandboxed && getrusage(RUSAGE_THREAD, &own) == 0;
    return (bp_thread_usage){thread_id ? thread_id : (uintptr_t)pthread_self(),
                             bp_platform_now_ns(),
                             (uint64_t)used.tv_sec * BP_SECOND + (uint64_t)used.tv_nsec,
                             has_own ? (uint64_t)own.ru_nvcsw : BP_NEVER};
}

uint64_t bp_platform_process_cpu_ns(void)
{
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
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
    is_sandboxed = bp_platform_is_sandboxed();
    if (is_sandboxed || getrandom(facts->cookie, sizeof facts->cookie, GRND_NONBLOCK) < 0) {
        uint64_t unique[] = {bp_hash_number(facts->pid), read_clock(CLOCK_REALTIME)};
        memcpy(facts->cookie, unique, sizeof unique);
    }
    put_command_line(command_line);
}

void *bp_platform_add_label(const char *runtime_name, const char *runtime_version)
{
    return is_sandboxed ? NULL : bp_endpoint_add_label(runtime_name, runtime_version);
}

void bp_platform_remove_label(void *label)
{
    bp_endpoint_remove_label(label);
}

void bp_platform_sweep(void)
{
    bp_endpoint_sweep(MOST_FILES_TO_SWEEP);
}

int bp_loop_listen(bp_loop *loop, bool beside_dotnet, bp_accept_handler on_accept, void *user,
                   bp_listener **listener, bp_error *error)
{
    bp_transport transport = bp_loop_transport(loop);
    bp_buffer address = {.allocator = transport.allocator};
    bp_buffer_put_text(&address, "unix:");
    bp_endpoint_put_own_path(&address);
    if (beside_dotnet)
        bp_endpoint_make_companion(&address);
    const char *text = bp_buffer_text(&address);
    int status = address.failed
                     ? bp_fail(error, -ENOMEM, "out of memory")
                     : bp_socket_listen(transport, text, on_accept, user, listener, error);
    bp_buffer_fini(&address);
    return status;
}

const char *bp_platform_variable(const char *name)
{
    const char *value = secure_getenv(name); /* a set-user-id program takes no orders from it */
    return value && *value ? value : NULL;
}

void bp_platform_replace_variable(const char *name, const char *value)
{
    setenv(name, value, 1);
}

bool bp_platform_put_folder(bp_buffer *path)
{
    char folder[PATH_MAX];
    if (!getcwd(folder, sizeof folder))
        return false;
    bp_buffer_put_text(path, folder);
    return true;
}

uint32_t *bp_shared_count_create(void)
{
    void *count =
        mmap(NULL, sizeof(uint32_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return count == MAP_FAILED ? NULL : count;
}

void bp_shared_count_destroy(uint32_t *count)
{
    if (count)
        munmap(count, sizeof *count);
}

static const bp_process_hooks *process_hooks;
static pid_t hooked_process;

static void after_fork_in_child(void)
{
    hooked_process = getpid();
    process_hooks->after_fork_in_child();
}

/* A child of clone() or _Fork() has run no handler, so all that it holds is still its parent's. */
static void at_exit(void)
{
    if (hooked_process == getpid())
        process_hooks->at_exit();
}

int bp_platform_watch_process(const bp_process_hooks *hooks)
{
    process_hooks = hooks;
    hooked_process = getpid();
    if (atexit(at_exit) != 0)
        return -ENOMEM;
    return -pthread_atfork(hooks->before_fork, hooks->after_fork_in_parent, after_fork_in_child);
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
    int status =
        bp_own_thread_start(&started->handle, is_sandboxed ? NULL : "pump", run_thread, started);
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
