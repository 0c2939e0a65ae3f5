/* With its first loop, libuv opens a pipe that it keeps for the life of the process, as a lock for
 * signal handlers. In each forked child it closes those two numbers and opens a new pipe, and at
 * exit it closes them again. A daemon that has closed every descriptor may have its own files under
 * those numbers by then, and a child that has closed a standard stream would get the pipe in its
 * place. libuv has no switch for this, so handlers before and after its own undo the harm. */
#include "provider/platform_descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STANDARD_STREAMS = 3, DESCRIPTORS_FOR_A_LOOP = 8, PIPE_ENDS = 2 };

bp_descriptor bp_descriptor_note(int number)
{
    struct stat facts = {0};
    fstat(number, &facts);
    return (bp_descriptor){number, facts.st_dev, facts.st_ino};
}

bool bp_descriptor_is_same(const bp_descriptor *noted)
{
    bp_descriptor now = bp_descriptor_note(noted->number);
    return now.inode != 0 && now.inode == noted->inode && now.device == noted->device;
}

/* ---- Free numbers ---- */

/* The lowest free numbers, rising. Those of standard streams are held, so that none is taken. */
typedef struct {
    int numbers[STANDARD_STREAMS + DESCRIPTORS_FOR_A_LOOP];
    size_t count;
    size_t held;
} free_numbers;

static int find_free_numbers(free_numbers *found, size_t wanted)
{
    int status = 0;
    *found = (free_numbers){0};
    while (status == 0 && found->count < found->held + wanted) {
        int number = open("/", O_PATH | O_CLOEXEC);
        if (number < 0) {
            status = -errno;
        } else {
            found->numbers[found->count++] = number;
            found->held += number < STANDARD_STREAMS && found->held < STANDARD_STREAMS;
        }
    }
    for (size_t index = found->held; index < found->count; index++)
        close(found->numbers[index]);
    return status;
}

static void release_held_numbers(const free_numbers *found)
{
    for (size_t index = 0; index < found->held; index++)
        close(found->numbers[index]);
}

/* ---- libuv's pipe ---- */

static bool knows_pipe; /* not if the program used libuv first: then the pipe is its own affair */
static bp_descriptor pipe_ends[PIPE_ENDS];

static struct {
    int copies[PIPE_ENDS]; /* of the program's files under the pipe's numbers, or -1 */
    int flags[PIPE_ENDS];
    free_numbers next;
} forking;

static void before_libuv_in_child(void)
{
    if (!knows_pipe)
        return;
    for (size_t end = 0; end < PIPE_ENDS; end++) {
        int number = pipe_ends[end].number;
        forking.flags[end] = fcntl(number, F_GETFD) == FD_CLOEXEC ? O_CLOEXEC : 0;
        forking.copies[end] = bp_descriptor_is_same(&pipe_ends[end])
                                  ? -1
                                  : fcntl(number, F_DUPFD_CLOEXEC, pipe_ends[1].number + 1);
        close(number);
    }
    find_free_numbers(&forking.next, PIPE_ENDS);
}

/* This may put the program's files in the new pipe's place. Only signal handles would miss it. */
static void after_libuv_in_child(void)
{
    if (!knows_pipe)
        return;
    const bp_descriptor old_ends[PIPE_ENDS] = {pipe_ends[0], pipe_ends[1]};
    for (size_t end = 0; end < PIPE_ENDS; end++)
        pipe_ends[end] = bp_descriptor_note(forking.next.numbers[forking.next.held + end]);
    for (size_t end = 0; end < PIPE_ENDS; end++) {
        if (forking.copies[end] < 0)
            continue;
        dup3(forking.copies[end], old_ends[end].number, forking.flags[end]);
        close(forking.copies[end]);
    }
    release_held_numbers(&forking.next);
}

/* The C library flushes its streams only after libuv has closed the pipe's numbers. */
static void before_libuv_at_exit(void)
{
    if (!bp_descriptor_is_same(&pipe_ends[0]) || !bp_descriptor_is_same(&pipe_ends[1]))
        fflush(NULL);
}

/* As a lock, it holds one byte. A pipe that another thread has just made would not. */
static bool is_lock_pipe(int read_end)
{
    struct stat facts;
    int size = 0;
    return fstat(read_end, &facts) == 0 && S_ISFIFO(facts.st_mode) &&
           ioctl(read_end, FIONREAD, &size) == 0 && size == 1;
}

static bool find_pipe_among(const free_numbers *found)
{
    for (size_t first = found->held; first < found->count; first++) {
        for (size_t second = first + 1; second < found->count; second++) {
            pipe_ends[0] = pipe_ends[1] = bp_descriptor_note(found->numbers[first]);
            pipe_ends[1].number = found->numbers[second];
            if (bp_descriptor_is_same(&pipe_ends[1]) && is_lock_pipe(pipe_ends[0].number))
                return true;
        }
    }
    return false;
}

/* The pipe is what a first loop leaves behind. A child's handlers run in the order of adding. */
static void set_up_libuv(void)
{
    free_numbers found;
    uv_loop_t first;
    if (find_free_numbers(&found, DESCRIPTORS_FOR_A_LOOP) == 0 &&
        pthread_atfork(NULL, NULL, before_libuv_in_child) == 0 && uv_loop_init(&first) == 0) {
        uv_loop_close(&first);
        knows_pipe = find_pipe_among(&found) && atexit(before_libuv_at_exit) == 0 &&
                     pthread_atfork(NULL, NULL, after_libuv_in_child) == 0;
    }
    release_held_numbers(&found);
}

int bp_descriptors_init_loop(uv_loop_t *loop)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    free_numbers found;
    int status = find_free_numbers(&found, DESCRIPTORS_FOR_A_LOOP);
    if (status == 0) {
        pthread_once(&once, set_up_libuv);
        status = uv_loop_init(loop);
    }
    release_held_numbers(&found);
    return status;
}
