#include "alarm/alarm.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "alarm/waiting.h"

#define HOLD_PATIENCE_NS 10000000L
#define SECOND_NS 1000000000L

typedef enum { FREE, WANTED, WANTED_ANYWHERE, HELD, REFUSED } hold_state;

struct bplua_alarm {
    void (*ring)(void *user); /* NULL while the place is free */
    void *user;
    atomic_int process;
    atomic_int thread;
    atomic_bool is_silenced;
    atomic_bool is_raised;
    atomic_bool was_waiting;
    _Atomic hold_state hold;
    uint64_t held_cpu_ns;
    sem_t replied;
    sem_t released;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bplua_alarm alarms[BPLUA_MAX_ALARMS];
static atomic_int places_used;
static struct sigaction earlier_action;
static _Thread_local int known_thread; /* not for the handler, where a first use may allocate */

static int current_thread(void)
{
    return (int)syscall(SYS_gettid);
}

static void wait_for(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0 && errno == EINTR)
        continue;
}

static uint64_t own_cpu_ns(void)
{
    struct timespec used = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * SECOND_NS + (uint64_t)used.tv_nsec;
}

static void ring_alarm(bplua_alarm *alarm, bool is_waiting)
{
    if (!alarm->is_silenced) {
        alarm->was_waiting = is_waiting;
        alarm->ring(alarm->user);
    }
    hold_state wanted = alarm->hold == WANTED_ANYWHERE ? WANTED_ANYWHERE : WANTED;
    bool stays = is_waiting || wanted == WANTED_ANYWHERE;
    if (!atomic_compare_exchange_strong(&alarm->hold, &wanted, stays ? HELD : REFUSED))
        return;
    alarm->held_cpu_ns = own_cpu_ns();
    sem_post(&alarm->replied);
    if (stays)
        wait_for(&alarm->released);
}

/* A plain handler could not tell our signal from the one that it waits for. One that came after
 * ours may pass the signal back. */
static void pass_on(int number, siginfo_t *information, void *context)
{
    static const void *_Atomic passing;
    bool is_ours = information->si_code == SI_TKILL && information->si_pid == getpid();
    if (earlier_action.sa_handler == SIG_DFL || earlier_action.sa_handler == SIG_IGN ||
        atomic_exchange(&passing, information) == information)
        return;
    if (earlier_action.sa_flags & SA_SIGINFO)
        earlier_action.sa_sigaction(number, information, context);
    else if (!is_ours)
        earlier_action.sa_handler(number);
    passing = NULL;
}

static void on_signal(int number, siginfo_t *information, void *context)
{
    int saved_errno = errno;
    int thread = current_thread();
    for (int index = 0; index < places_used; index++) {
        bplua_alarm *alarm = &alarms[index];
        if (alarm->thread == thread && atomic_exchange(&alarm->is_raised, false))
            ring_alarm(alarm, bplua_was_waiting(context));
    }
    errno = saved_errno;
    pass_on(number, information, context);
}

static void forget_thread(void)
{
    known_thread = 0;
}

/* The program may set a handler of its own at any time, as HAProxy does. */
static void install_handler(void)
{
    struct sigaction present;
    struct sigaction action = {.sa_sigaction = on_signal,
                               .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    if (sigaction(SIGURG, NULL, &present) != 0 || present.sa_sigaction == on_signal)
        return;
    earlier_action = present;
    /* The provider stops the thread in its handler for that, which must be open to this signal. */
    sigaddset(&action.sa_mask, SIGTERM);
    sigaction(SIGURG, &action, NULL);
}

static __attribute__((destructor)) void remove_handler(void)
{
    struct sigaction action;
    if (sigaction(SIGURG, NULL, &action) == 0 && action.sa_sigaction == on_signal)
        sigaction(SIGURG, &earlier_action, NULL);
}

static void stay_quiet(void *user)
{
    (void)user;
}

/* Servers often block all signals on their workers' threads. */
static int listening_thread(const bplua_alarm *alarm)
{
    sigset_t own;
    if (known_thread)
        return known_thread;
    sigemptyset(&own);
    sigaddset(&own, SIGURG);
    if (alarm->ring != stay_quiet && earlier_action.sa_handler == SIG_DFL)
        pthread_sigmask(SIG_UNBLOCK, &own, NULL);
    return known_thread = current_thread();
}

bplua_alarm *bplua_alarm_create(void (*ring)(void *user), void *user)
{
    int index = 0;
    pthread_mutex_lock(&lock);
    if (places_used == 0 && ring != stay_quiet)
        install_handler();
    if (places_used == 0)
        pthread_atfork(NULL, NULL, forget_thread);
    while (index < places_used && alarms[index].ring)
        index++;
    bplua_alarm *alarm = index < BPLUA_MAX_ALARMS ? &alarms[index] : NULL;
    if (alarm) {
        alarm->ring = ring;
        alarm->user = user;
        alarm->was_waiting = alarm->is_silenced = false;
        sem_init(&alarm->replied, 0, 0);
        sem_init(&alarm->released, 0, 0);
        alarm->process = getpid();
        alarm->thread = listening_thread(alarm);
        places_used += index == places_used;
    }
    pthread_mutex_unlock(&lock);
    return alarm;
}

bplua_alarm *bplua_alarm_create_quiet(void)
{
    return bplua_alarm_create(stay_quiet, NULL);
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

void bplua_alarm_move_here(bplua_alarm *alarm)
{
    atomic_store_explicit(&alarm->thread, listening_thread(alarm), memory_order_release);
    atomic_store_explicit(&alarm->is_silenced, false, memory_order_release);
}

void bplua_alarm_silence(bplua_alarm *alarm)
{
    atomic_store_explicit(&alarm->is_silenced, true, memory_order_release);
}

/* A forked child has one thread, numbered like itself. */
static int last_thread(const bplua_alarm *alarm)
{
    int thread = alarm->thread;
    return thread && alarm->process != getpid() ? getpid() : thread;
}

uint64_t bplua_alarm_thread(const bplua_alarm *alarm)
{
    return alarm->is_silenced ? 0 : (uint64_t)last_thread(alarm);
}

bool bplua_alarm_is_here(const bplua_alarm *alarm)
{
    return last_thread(alarm) == current_thread();
}

static bool send_signal(bplua_alarm *alarm)
{
    pid_t process = getpid();
    if (atomic_exchange(&alarm->process, process) != process && alarm->thread)
        alarm->thread = process;
    int thread = alarm->thread;
    alarm->is_raised = true;
    if (thread)
        install_handler();
    return thread && syscall(SYS_tgkill, process, thread, SIGURG) == 0;
}

void bplua_alarm_raise(bplua_alarm *alarm)
{
    if (!alarm->is_silenced && (!alarm->was_waiting || alarm->process != getpid()))
        send_signal(alarm);
}

void bplua_alarm_answer(bplua_alarm *alarm)
{
    alarm->was_waiting = false;
}

static bool hold(bplua_alarm *alarm, hold_state wanted)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += HOLD_PATIENCE_NS;
    deadline.tv_sec += deadline.tv_nsec / SECOND_NS;
    deadline.tv_nsec %= SECOND_NS;
    alarm->hold = wanted;
    if (!send_signal(alarm) || sem_timedwait(&alarm->replied, &deadline) != 0) {
        if (atomic_compare_exchange_strong(&alarm->hold, &wanted, FREE))
            return false;
        wait_for(&alarm->replied);
    }
    return atomic_exchange(&alarm->hold, FREE) == HELD;
}

bool bplua_alarm_hold(bplua_alarm *alarm)
{
    return !alarm->is_silenced && hold(alarm, WANTED);
}

bool bplua_alarm_hold_last_thread(bplua_alarm *alarm)
{
    return hold(alarm, WANTED);
}

bool bplua_alarm_hold_anywhere(bplua_alarm *alarm, uint64_t *cpu_ns)
{
    if (alarm->is_silenced || !hold(alarm, WANTED_ANYWHERE))
        return false;
    *cpu_ns = alarm->held_cpu_ns;
    return true;
}

void bplua_alarm_release(bplua_alarm *alarm)
{
    sem_post(&alarm->released);
}
