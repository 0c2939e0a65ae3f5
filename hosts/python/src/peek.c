/* The fast way is process_vm_writev. A seccomp filter may end the process for that call, and
 * nothing tells beforehand whether it would. So under any filter it reads /proc/self/mem. A process
 * that has changed its user may not open that, and sends the memory through a pipe. */
#include "hosts/python/src/peek.h"

#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "hosts/python/src/helper_thread.h"
#include "hosts/python/src/proc_file.h"

#define MEMORY_PATH "/proc/self/mem"

enum { STATUS_BYTES = 8192, PAGE = 4096, KEPT_PAGES = 64 };

static _Thread_local enum { NO_WAY_CHOSEN, BY_SYSTEM_CALL, BY_FILE, BY_PIPE } way;
static proc_file memory;
static int pipe_ends[2];
static pid_t pid;

static _Thread_local bool keeps_pages;
static struct {
    const uint8_t *originals[KEPT_PAGES];
    uint8_t copies[KEPT_PAGES][PAGE];
} kept;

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

/* The kernel pins each piece of the other side, at ten times the cost of copying a small one. So
 * the pieces are written from this side, and only the place that they go to is pinned. */
static bool read_by_call(void *to, const struct iovec *from, size_t count)
{
    struct iovec whole = {to, 0};
    for (size_t i = 0; i < count; i++)
        whole.iov_len += from[i].iov_len;
    return process_vm_writev(pid, from, count, &whole, 1, 0) == (ssize_t)whole.iov_len;
}

static bool read_from_file(int file, char *to, const struct iovec *from, size_t count)
{
    for (size_t i = 0; i < count; to += from[i++].iov_len)
        if (pread(file, to, from[i].iov_len, (off_t)(uintptr_t)from[i].iov_base) !=
            (ssize_t)from[i].iov_len)
            return false;
    return true;
}

/* Even a write that fails can take up room in the pipe, until the read after it. */
static bool read_by_pipe(const int *ends, char *to, const struct iovec *from, size_t count)
{
    for (size_t i = 0; i < count; to += from[i++].iov_len) {
        for (size_t done = 0; done < from[i].iov_len;) {
            size_t most = from[i].iov_len - done < PIPE_BUF ? from[i].iov_len - done : PIPE_BUF;
            ssize_t size = write(ends[1], (char *)from[i].iov_base + done, most);
            if (read(ends[0], to + done, most) != size || size <= 0)
                return false;
            done += (size_t)size;
        }
    }
    return true;
}

static bool open_pipe(int *ends)
{
    return pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0;
}

static void close_pipe(const int *ends)
{
    close(ends[0]);
    close(ends[1]);
}

static bool read_alone(void *to, const struct iovec *from, size_t count)
{
    bool whole = false;
    int ends[2];
    int file = open(MEMORY_PATH, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        whole = read_from_file(file, to, from, count);
        close(file);
    } else if (open_pipe(ends)) {
        whole = read_by_pipe(ends, to, from, count);
        close_pipe(ends);
    }
    return whole;
}

static bool call_works(void)
{
    pid_t copy = 0;
    pid = getpid();
    return read_by_call(&copy, &(struct iovec){&pid, sizeof pid}, 1);
}

/* A pipe is written to, so it is kept only where the program cannot put a file in its place. */
void peek_begin(void)
{
    if (way != NO_WAY_CHOSEN && (way != BY_FILE || proc_file_is_open(&memory)))
        return;
    peek_end();
    if (!may_be_filtered() && call_works())
        way = BY_SYSTEM_CALL;
    else if (proc_file_open(&memory, MEMORY_PATH))
        way = BY_FILE;
    else if (helper_thread_has_own_descriptors() && open_pipe(pipe_ends))
        way = BY_PIPE;
}

void peek_end(void)
{
    if (way == BY_PIPE)
        close_pipe(pipe_ends);
    way = NO_WAY_CHOSEN;
    proc_file_close(&memory);
}

bool peek_pieces(void *to, const struct iovec *from, size_t count)
{
    switch (way) {
    case BY_SYSTEM_CALL:
        return read_by_call(to, from, count);
    case BY_FILE:
        return read_from_file(memory.number, to, from, count);
    case BY_PIPE:
        return read_by_pipe(pipe_ends, to, from, count);
    default:
        return read_alone(to, from, count);
    }
}

void peek_keep_pages(bool keeps)
{
    keeps_pages = keeps;
    memset((void *)kept.originals, 0, sizeof kept.originals);
}

static const uint8_t *copy_of_page(const uint8_t *page)
{
    size_t place = (uintptr_t)page / PAGE % KEPT_PAGES;
    if (kept.originals[place] != page) {
        bool is_read = peek_pieces(kept.copies[place], &(struct iovec){(void *)page, PAGE}, 1);
        kept.originals[place] = is_read ? page : NULL;
    }
    return kept.originals[place] ? kept.copies[place] : NULL;
}

static bool read_from_pages(uint8_t *to, const uint8_t *from, size_t size)
{
    while (size > 0) {
        size_t lead = (uintptr_t)from % PAGE;
        size_t part = size < PAGE - lead ? size : PAGE - lead;
        const uint8_t *copy = copy_of_page(from - lead);
        if (!copy)
            return false;
        memcpy(to, copy + lead, part);
        to += part, from += part, size -= part;
    }
    return true;
}

bool peek(void *to, const void *from, size_t size)
{
    if ((uintptr_t)from < PAGE)
        return false;
    return keeps_pages && size <= PAGE ? read_from_pages(to, from, size)
                                       : peek_pieces(to, &(struct iovec){(void *)from, size}, 1);
}

void *peek_pointer(const void *from)
{
    void *pointer = NULL;
    return peek((void *)&pointer, from, sizeof pointer) ? pointer : NULL;
}
