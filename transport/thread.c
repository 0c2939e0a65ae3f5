#include "transport/thread.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>

typedef struct {
    void *(*run)(void *argument);
    void *argument;
    sem_t has_started;
} thread_start;

static void *begin(void *argument)
{
    thread_start *start = argument;
    void *(*run)(void *) = start->run;
    void *user = start->argument;
    sem_post(&start->has_started);
    return run(user);
}

int bp_quiet_thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument)
{
    thread_start start = {.run = run, .argument = argument};
    sigset_t all;
    sigset_t before;
    sem_init(&start.has_started, 0, 0);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int status = -pthread_create(thread, NULL, begin, &start);
    while (status == 0 && sem_wait(&start.has_started) != 0 && errno == EINTR)
        continue;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    sem_destroy(&start.has_started);
    return status;
}
