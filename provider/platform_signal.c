/* The platform layer's one signal handler, which is installed only on request. */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "provider/platform.h"

/* The held thread may have a lock that the provider's needs, so it cannot be held for ever. */
static const struct timespec LONGEST_HOLD = {.tv_sec = 1};

/* A forked child inherits all of this, so each fact comes with the process that it is about. */
static _Atomic(bp_loop *) loop_to_wake;
static _Atomic pid_t catching_process, terminated_process;
static atomic_bool holds_thread;
static atomic_int running_handlers;

static void on_termination(int signal_number);

static bool is_handled_by(void (*handler)(int))
{
    struct sigaction now;
    return sigaction(SIGTERM, NULL, &now) == 0 && now.sa_handler == handler;
}

static void handle_with(void (*handler)(int))
{
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
}

static void die(void)
{
    handle_with(SIG_DFL);
    kill(getpid(), SIGTERM);
}

static bool pass_to_loop(void)
{
    pid_t pid = getpid();
    running_handlers++;
    bp_loop *loop = catching_process == pid ? loop_to_wake : NULL;
    bool is_passed = loop && atomic_exchange(&terminated_process, pid) != pid;
    if (is_passed)
        bp_loop_wake(loop);
    running_handlers--;
    return is_passed;
}

static void on_termination(int signal_number)
{
    (void)signal_number;
    int saved_errno = errno;
    /* A later handler that calls the one before it means the program to live. */
    if (is_handled_by(on_termination)) {
        if (!pass_to_loop())
            die();
        else if (holds_thread)
            nanosleep(&LONGEST_HOLD, NULL);
    }
    errno = saved_errno;
}

/* The first process of a container is not ended by a signal that it leaves to the default. */
void bp_platform_catch_termination(bp_loop *loop)
{
    pid_t pid = getpid();
    if (catching_process == pid || pid == 1 ||
        !(is_handled_by(SIG_DFL) || is_handled_by(on_termination)))
        return;
    holds_thread = false;
    running_handlers = 0;
    loop_to_wake = loop;
    catching_process = pid;
    handle_with(on_termination);
}

void bp_platform_hold_at_termination(const bp_loop *loop, bool holds)
{
    if (loop == loop_to_wake)
        holds_thread = holds;
}

bool bp_platform_is_terminating(const bp_loop *loop)
{
    return terminated_process != 0 && loop == loop_to_wake && terminated_process == getpid();
}

void bp_platform_release_termination(const bp_loop *loop)
{
    if (catching_process == 0 || (catching_process == getpid() && loop != loop_to_wake))
        return;
    bool was_catching = atomic_exchange(&catching_process, 0) == getpid();
    while (was_catching && running_handlers > 0)
        sched_yield();
    if (terminated_process == getpid())
        die();
    else if (is_handled_by(on_termination))
        handle_with(SIG_DFL);
}
