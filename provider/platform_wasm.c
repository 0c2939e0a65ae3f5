/* The platform of single-threaded WebAssembly, but for what differs between a web page and WASI. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "provider/platform.h"

const bool bp_platform_is_event_driven = true;

uint64_t bp_platform_process_cpu_ns(void)
{
    return 0;
}

bp_thread_usage bp_platform_thread_usage(uint64_t thread_id)
{
    (void)thread_id;
    return (bp_thread_usage){0};
}

void *bp_platform_add_label(const char *runtime_name, const char *runtime_version)
{
    (void)runtime_name, (void)runtime_version;
    return NULL;
}

void bp_platform_remove_label(void *label)
{
    (void)label;
}

void bp_platform_sweep(void)
{
}

void bp_platform_follow_program(void (*before_exit)(void))
{
    (void)before_exit;
}

void bp_platform_stop_following(void)
{
}

void bp_platform_replace_variable(const char *name, const char *value)
{
    (void)name, (void)value;
}

bool bp_platform_put_folder(bp_buffer *path)
{
    (void)path;
    return false;
}

uint32_t *bp_shared_count_create(void)
{
    return NULL;
}

void bp_shared_count_destroy(uint32_t *count)
{
    (void)count;
}

void bp_platform_catch_termination(bp_loop *loop)
{
    (void)loop;
}

void bp_platform_hold_at_termination(const bp_loop *loop, bool holds)
{
    (void)loop, (void)holds;
}

bool bp_platform_is_terminating(const bp_loop *loop)
{
    (void)loop;
    return false;
}

void bp_platform_release_termination(const bp_loop *loop)
{
    (void)loop;
}

/* ---- With one thread, a lock only keeps the pump from being entered inside itself. ---- */

struct bp_lock {
    bool is_held;
};

bp_lock *bp_lock_create(const bp_allocator *allocator)
{
    return bp_allocate(allocator, sizeof(bp_lock));
}

void bp_lock_destroy(const bp_allocator *allocator, bp_lock *lock)
{
    bp_free(allocator, lock);
}

bp_lock *bp_lock_of_process(void)
{
    static bp_lock lock;
    return &lock;
}

void bp_lock_acquire(bp_lock *lock)
{
    lock->is_held = true;
}

bool bp_lock_try_acquire(bp_lock *lock)
{
    bool was_held = lock->is_held;
    lock->is_held = true;
    return !was_held;
}

void bp_lock_release(bp_lock *lock)
{
    lock->is_held = false;
}

bool bp_lock_any_held(void)
{
    return false;
}

int bp_thread_start(const bp_allocator *allocator, void (*run)(void *user), void *user,
                    bp_thread **thread)
{
    (void)allocator, (void)run, (void)user, (void)thread;
    return -ENOTSUP;
}

void bp_thread_join(const bp_allocator *allocator, bp_thread *thread)
{
    (void)allocator, (void)thread;
}

void bp_thread_forget(const bp_allocator *allocator, bp_thread *thread)
{
    (void)allocator, (void)thread;
}

/* ---- The loop ---- */

struct bp_loop {
    const bp_allocator *allocator;
};

int bp_loop_create(const bp_allocator *allocator, bool has_thread, bp_loop **loop)
{
    (void)has_thread;
    *loop = bp_copy(allocator, &(bp_loop){allocator}, sizeof **loop);
    return *loop ? 0 : -ENOMEM;
}

void bp_loop_destroy(bp_loop *loop)
{
    if (loop)
        bp_free(loop->allocator, loop);
}

bp_transport bp_loop_transport(bp_loop *loop)
{
    return (bp_transport){.allocator = loop->allocator};
}

long bp_loop_call(bp_loop *loop, bp_descriptor_work work, void *argument)
{
    (void)loop;
    return work(argument);
}

int bp_loop_descriptor(bp_loop *loop)
{
    (void)loop;
    return -ENOTSUP;
}

uint64_t bp_loop_patience(bp_loop *loop)
{
    (void)loop;
    return BP_NEVER;
}

bool bp_loop_wait(bp_loop *loop, uint64_t timeout_ns)
{
    (void)loop, (void)timeout_ns;
    return false;
}

bool bp_loop_is_intact(const bp_loop *loop)
{
    (void)loop;
    return true;
}

void bp_loop_abandon(bp_loop *loop)
{
    (void)loop;
}

int bp_loop_renew(bp_loop *loop)
{
    (void)loop;
    return 0;
}

bool bp_loop_has_own_table(const bp_loop *loop)
{
    (void)loop;
    return true;
}

bool bp_loop_saw_stop(bp_loop *loop, uint64_t since_ns)
{
    (void)loop, (void)since_ns;
    return false;
}

int bp_loop_listen(bp_loop *loop, bool beside_dotnet, bp_accept_handler on_accept, void *user,
                   bp_listener **listener, bp_error *error)
{
    (void)loop, (void)beside_dotnet, (void)on_accept, (void)user, (void)error;
    *listener = NULL;
    return 0;
}

/* ---- Files ---- */

struct bp_file {
    const bp_allocator *allocator;
    int descriptor;
};

int bp_file_open(bp_loop *loop, const char *path, bp_file **file)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    if (descriptor < 0)
        return -errno;
    *file = bp_copy(loop->allocator, &(bp_file){loop->allocator, descriptor}, sizeof **file);
    if (!*file)
        close(descriptor);
    return *file ? 0 : -ENOMEM;
}

bool bp_file_move_own_trace(const char *path, const char *new_path)
{
    (void)path, (void)new_path;
    return false;
}

bool bp_file_is_of_this_process(const char *path)
{
    (void)path;
    return false;
}

ptrdiff_t bp_file_write(bp_file *file, const void *bytes, size_t size)
{
    ssize_t written = write(file->descriptor, bytes, size);
    return written < 0 ? -errno : written;
}

int bp_file_close(bp_file *file)
{
    if (!file)
        return 0;
    int status = close(file->descriptor) < 0 ? -errno : 0;
    bp_free(file->allocator, file);
    return status;
}
