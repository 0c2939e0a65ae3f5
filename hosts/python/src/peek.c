/* The fast way is process_vm_readv. A seccomp filter may end the process for that call, and nothing
 * tells beforehand whether it would. So under any filter, /proc/self/mem comes first. */
#include "hosts/python/src/peek.h"

#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "hosts/python/src/helper_thread.h"
#include "hosts/python/src/proc_file.h"

#define MEMORY_PATH "/proc/self/mem"

enum { STATUS_BYTES = 8192, NO_WAY_CHOSEN = 0, BY_SYSTEM_CALL = -1 };

static proc_file memory;
static _Thread_local int way; /* one of the two above, or the descriptor of `memory` */
static pid_t pid;

static bool may_be_filtered(void)
{
    char status[STATUS_BYTES];
    int file = open("/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return true;
    ssize_t size = read(file, status, sizeof status - 1);
    close(file);
    status[size > 0 ? size : 0] = 0;
    return !strstr(status, "\nSeccomp:\t0") || is_told_of_sandbox();
}

static bool read_from_file(int file, const struct iovec *to, const struct iovec *from, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (pread(file, to[i].iov_base, to[i].iov_len, (off_t)(uintptr_t)from[i].iov_base) !=
            (ssize_t)to[i].iov_len)
            return false;
    return true;
}

static bool read_by_call(pid_t own, const struct iovec *to, const struct iovec *from, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += to[i].iov_len;
    return process_vm_readv(own, to, count, from, count, 0) == (ssize_t)size;
}

/* A process that has changed its user may not open its own memory. */
static bool read_alone(const struct iovec *to, const struct iovec *from, size_t count)
{
    int file = open(MEMORY_PATH, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return !is_told_of_sandbox() && read_by_call(getpid(), to, from, count);
    bool whole = read_from_file(file, to, from, count);
    close(file);
    return whole;
}

static bool call_works(void)
{
    pid_t copy = 0;
    return read_by_call(pid, &(struct iovec){&copy, sizeof copy}, &(struct iovec){&pid, sizeof pid},
                        1);
}

void peek_begin(void)
{
    if (way == BY_SYSTEM_CALL || (way != NO_WAY_CHOSEN && proc_file_is_open(&memory)))
        return;
    pid = getpid();
    proc_file_close(&memory);
    bool prefers_file = may_be_filtered() || !call_works();
    if (prefers_file && proc_file_open(&memory, MEMORY_PATH))
        way = memory.number;
    else
        way = is_told_of_sandbox() ? NO_WAY_CHOSEN : BY_SYSTEM_CALL;
}

void peek_end(void)
{
    way = NO_WAY_CHOSEN;
    proc_file_close(&memory);
}

bool peek_pieces(const struct iovec *to, const struct iovec *from, size_t count)
{
    int chosen = way;
    if (chosen == NO_WAY_CHOSEN)
        return read_alone(to, from, count);
    return chosen == BY_SYSTEM_CALL ? read_by_call(pid, to, from, count)
                                    : read_from_file(chosen, to, from, count);
}

bool peek(void *to, const void *from, size_t size)
{
    return from && peek_pieces(&(struct iovec){to, size}, &(struct iovec){(void *)from, size}, 1);
}

void *peek_pointer(const void *from)
{
    void *pointer = NULL;
    return peek((void *)&pointer, from, sizeof pointer) ? pointer : NULL;
}
