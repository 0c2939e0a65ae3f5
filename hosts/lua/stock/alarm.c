#include "stock/alarm.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

struct bplua_alarm {
    void (*ring)(void *user); /* NULL while the place is free */
    void *user;
    pid_t process;
    atomic_int thread;
    atomic_bool is_raised;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bplua_alarm alarms[BPLUA_MAX_ALARMS];
static atomic_int places_used;
static struct sigaction earlier_action;

static int current_thread(void)
{
    return (int)syscall(SYS_gettid);
}

static void on_signal(int number, siginfo_t *information, void *context)
{
    int saved_errno = errno;
    int thread = current_thread();
    for (int index = 0; index < places_used; index++) {
        bplua_alarm *alarm = &alarms[index];
        if (alarm->thread == thread && atomic_exchange(&alarm->is_raised, false))
            alarm->ring(alarm->user);
    }
    errno = saved_errno;
    /* A plain handler could not tell our signal from the one that it waits for. */
    bool is_ours = information->si_code == SI_TKILL && information->si_pid == getpid();
    if (earlier_action.sa_handler == SIG_DFL || earlier_action.sa_handler == SIG_IGN)
        return;
    if (earlier_action.sa_flags & SA_SIGINFO)
        earlier_action.sa_sigaction(number, information, context);
    else if (!is_ours)
        earlier_action.sa_handler(number);
}

static void install_handler(void)
{
    struct sigaction action = {.sa_sigaction = on_signal,
                               .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    sigaction(SIGURG, &action, &earlier_action);
}

static __attribute__((destructor)) void remove_handler(void)
{
    struct sigaction action;
    if (sigaction(SIGURG, NULL, &action) == 0 && action.sa_sigaction == on_signal)
        sigaction(SIGURG, &earlier_action, NULL);
}

bplua_alarm *bplua_alarm_create(void (*ring)(void *user), void *user)
{
    int index = 0;
    pthread_mutex_lock(&lock);
    if (places_used == 0)
        install_handler();
    while (index < places_used && alarms[index].ring)
        index++;
    bplua_alarm *alarm = index < BPLUA_MAX_ALARMS ? &alarms[index] : NULL;
    if (alarm) {
        alarm->ring = ring;
        alarm->user = user;
        alarm->process = getpid();
        alarm->thread = current_thread();
        places_used += index == places_used;
    }
    pthread_mutex_unlock(&lock);
    return alarm;
}

void bplua_alarm_destroy(bplua_alarm *alarm)
{
    if (!alarm)
        return;
    pthread_mutex_lock(&lock);
    alarm->thread = 0;
    alarm->is_raised = false;
    alarm->ring = NULL;
    pthread_mutex_unlock(&lock);
}

void bplua_alarm_raise(bplua_alarm *alarm)
{
    pid_t process = getpid();
    if (alarm->process != process) { /* a forked child has one thread, numbered like itself */
        alarm->process = process;
        alarm->thread = process;
    }
    alarm->is_raised = true;
    syscall(SYS_tgkill, process, (int)alarm->thread, SIGURG);
}
