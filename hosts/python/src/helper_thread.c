#include "hosts/python/src/helper_thread.h"

#include <stdlib.h>
#include <time.h>

#include "base/own_descriptors.h"
#include "base/own_thread.h"

static _Thread_local bool has_own_descriptors;

/* Read under the GIL, since getenv() on a helper would race with a change of os.environ. */
static atomic_bool is_sandboxed;

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return timespec_ns(now);
}

uint64_t monotonic_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t own_cpu_ns(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

int helper_thread_start(helper_thread *helper, const char *role, void *(*run)(void *))
{
    const char *sandbox = getenv("BLOCKPIPE_SANDBOX");
    is_sandboxed = sandbox && *sandbox && *sandbox != '0';
    sem_init(&helper->alarm, 0, 0);
    helper->running = true;
    int error = bp_own_thread_start(&helper->thread, is_sandboxed ? NULL : role, run, NULL);
    if (error)
        helper->running = false;
    return error;
}

void helper_thread_stop(helper_thread *helper)
{
    if (!atomic_exchange(&helper->running, false))
        return;
    sem_post(&helper->alarm);
    pthread_join(helper->thread, NULL);
}

void helper_thread_wake(helper_thread *helper)
{
    if (helper->running)
        sem_post(&helper->alarm);
}

bool is_told_of_sandbox(void)
{
    return is_sandboxed;
}

void helper_thread_own_descriptors(void)
{
    has_own_descriptors = !is_told_of_sandbox() && bp_own_descriptors();
}

bool helper_thread_has_own_descriptors(void)
{
    return has_own_descriptors;
}

bool helper_thread_sleep(helper_thread *helper, uint64_t deadline_ns)
{
    struct timespec deadline = {(time_t)(deadline_ns / NS_PER_SECOND),
                                (long)(deadline_ns % NS_PER_SECOND)};
    if (!helper->running)
        return false;
    if (deadline_ns)
        sem_clockwait(&helper->alarm, CLOCK_MONOTONIC, &deadline);
    else
        sem_wait(&helper->alarm);
    while (sem_trywait(&helper->alarm) == 0)
        continue;
    return helper->running;
}
