#include "hosts/python/src/activity.h"

#include <stdio.h>
#include <time.h>

#include "base/proc_stat.h"
#include "hosts/python/src/helper_thread.h"

enum { MOST_OPEN_FILES = 32, THREAD_CLOCK_BITS = 6 };

static int open_files;

/* The clock's number is made as pthread_getcpuclockid() makes it, which would follow a pointer into
 * a thread that may have ended. Gives 0 if it cannot be read. */
static uint64_t read_cpu_clock(unsigned long native_id)
{
    struct timespec used;
    if (clock_gettime((clockid_t)(~(unsigned)native_id << 3 | THREAD_CLOCK_BITS), &used) != 0)
        return 0;
    return timespec_ns(used);
}

uint64_t activity_advance(activity *thread, unsigned long native_id)
{
    uint64_t before_ns = thread->cpu_ns;
    thread->cpu_ns = read_cpu_clock(native_id);
    return before_ns && thread->cpu_ns >= before_ns ? thread->cpu_ns - before_ns : ACTIVITY_UNKNOWN;
}

/* Gives 0 unless the file is open, and is that thread's. */
static char read_state(const proc_file *status, unsigned long native_id)
{
    bp_proc_stat facts = status->number ? bp_proc_stat_read(status->number) : (bp_proc_stat){0};
    return (char)(facts.id == native_id ? facts.state : 0);
}

static char open_and_read_state(activity *thread, unsigned long native_id)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%lu/stat", native_id);
    activity_rest(thread);
    open_files += proc_file_open(&thread->status, path);
    char state = read_state(&thread->status, native_id);
    if (open_files > MOST_OPEN_FILES)
        activity_rest(thread);
    return state;
}

bool activity_is_running(activity *thread, unsigned long native_id, bool guess)
{
    if (read_cpu_clock(native_id) > thread->cpu_ns)
        return true;
    char state = read_state(&thread->status, native_id);
    if (!state)
        state = open_and_read_state(thread, native_id);
    return state ? state == 'R' : guess;
}

void activity_rest(activity *thread)
{
    open_files -= thread->status.number != 0;
    proc_file_close(&thread->status);
}
