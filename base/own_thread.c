#ifdef __linux__

#include "base/own_thread.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>

/* Not "blockpipe-": a program's threads have its name, which may be blockpipe-lua. */
#define PREFIX "blockpipe:"

enum { NAME_BYTES = 16 };

typedef struct {
    const char *role;
    void *(*run)(void *argument);
    void *argument;
    sem_t has_started;
} thread_start;

static void *begin(void *argument)
{
    thread_start *start = argument;
    void *(*run)(void *) = start->run;
    void *user = start->argument;
    char name[NAME_BYTES] = PREFIX;
    if (start->role)
        pthread_setname_np(pthread_self(), strncat(name, start->role, sizeof name - sizeof PREFIX));
    sem_post(&start->has_started);
    return run(user);
}

int bp_own_thread_start(pthread_t *thread, const char *role, void *(*run)(void *argument),
                        void *argument)
{
    thread_start start = {.role = role, .run = run, .argument = argument};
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

bool bp_is_own_thread(const char *name)
{
    return strncmp(name, PREFIX, strlen(PREFIX)) == 0;
}

#endif
