/* A process ends with its last thread. Ours must not keep it alive once the program has none: after
 * pthread_exit() in main(), or in a child that a thread has forked and returns from. */
#include "provider/platform.h"

#include <dirent.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/own_descriptors.h"
#include "base/own_thread.h"
#include "base/proc_stat.h"
#include "provider/platform_bell.h"

#define THREADS_FOLDER "/proc/self/task"

enum { LINKS_OF_EMPTY_FOLDER = 2 };

/* Under the process's lock, but for the last three. */
static struct {
    bool is_on;
    pthread_key_t key; /* its destructor runs when a followed thread ends */
    void (*before_exit)(void);
    pid_t waiting_process;
    pthread_t waiter;
    sigset_t program_signals;
    bp_bell stop;
    atomic_bool is_over;
} following;

/* ---- Who is left ---- */

/* A main thread that has ended stays listed as a zombie. */
static bool may_be_of_program(const char *thread)
{
    char path[sizeof THREADS_FOLDER + NAME_MAX + sizeof "//stat"];
    snprintf(path, sizeof path, THREADS_FOLDER "/%s/stat", thread);
    bp_proc_stat facts = bp_proc_stat_load(path);
    return !bp_is_own_thread(facts.name) && facts.state != 'Z';
}

/* A listing can skip a thread while another ends, so the folder's links must agree with it. */
static bool has_only_our_threads(void)
{
    DIR *folder = opendir(THREADS_FOLDER);
    if (!folder)
        return false;
    nlink_t links = LINKS_OF_EMPTY_FOLDER;
    const struct dirent *entry = NULL;
    while ((entry = readdir(folder)) &&
           (entry->d_name[0] == '.' || !may_be_of_program(entry->d_name)))
        links += entry->d_name[0] != '.';
    struct stat facts;
    bool is_alone = !entry && stat(THREADS_FOLDER, &facts) == 0 && facts.st_nlink == links;
    closedir(folder);
    return is_alone;
}

/* ---- Waiting ---- */

static void *look_until_alone(void *is_alone)
{
    int agreeing_looks = 0;
    if (!bp_own_descriptors())
        return NULL;
    for (uint64_t pause_ns = BP_MILLISECOND; agreeing_looks < 2;) {
        if (bp_bell_wait(&following.stop, agreeing_looks > 0 ? BP_MILLISECOND : pause_ns))
            return NULL;
        agreeing_looks = has_only_our_threads() ? agreeing_looks + 1 : 0;
        pause_ns = pause_ns < BP_SECOND / 2 ? 2 * pause_ns : BP_SECOND;
    }
    *(bool *)is_alone = true;
    return NULL;
}

/* Exit handlers need the program's descriptors, and the looking must not take one of them. */
static void *wait_and_exit(void *unused)
{
    pthread_t looker;
    bool is_alone = false;
    if (bp_own_thread_start(&looker, "end", look_until_alone, &is_alone) == 0)
        pthread_join(looker, NULL);
    if (!is_alone || atomic_exchange(&following.is_over, true))
        return unused;
    following.before_exit();
    pthread_sigmask(SIG_SETMASK, &following.program_signals, NULL);
    exit(0); /* NOLINT(concurrency-mt-unsafe): as the C library does on the last thread */
}

static void on_thread_end(void *unused)
{
    (void)unused;
    bp_lock_acquire(bp_lock_of_process());
    if (following.is_on && following.waiting_process != getpid()) {
        following.stop = (bp_bell){0};
        following.is_over = false;
        pthread_sigmask(SIG_SETMASK, NULL, &following.program_signals);
        if (bp_own_thread_start(&following.waiter, "end", wait_and_exit, NULL) == 0)
            following.waiting_process = getpid();
    }
    bp_lock_release(bp_lock_of_process());
}

void bp_platform_follow_program(void (*before_exit)(void))
{
    following.before_exit = before_exit;
    if (!following.is_on && !bp_platform_is_sandboxed())
        following.is_on = pthread_key_create(&following.key, on_thread_end) == 0;
    if (following.is_on)
        pthread_setspecific(following.key, &following);
}

void bp_platform_stop_following(void)
{
    if (following.waiting_process == getpid() && !atomic_exchange(&following.is_over, true)) {
        bp_bell_ring(&following.stop);
        pthread_join(following.waiter, NULL);
    }
    if (following.is_on)
        pthread_key_delete(following.key);
    following.is_on = false;
    following.waiting_process = 0;
}
