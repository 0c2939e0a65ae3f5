/* A thread of our own that sleeps until it is woken or a time has come. It takes no signals. */
#ifndef HOSTS_PYTHON_HELPER_THREAD_H
#define HOSTS_PYTHON_HELPER_THREAD_H

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

typedef struct {
    pthread_t thread;
    sem_t alarm;
    atomic_bool running;
} helper_thread;

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND (1000 * NS_PER_MS)

static inline uint64_t timespec_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

uint64_t monotonic_ns(void);

/* The CPU time that the calling thread has used. */
uint64_t own_cpu_ns(void);

/* Returns 0 or a negative errno value. Also right in a forked child, where the thread is gone. */
int helper_thread_start(helper_thread *helper, const char *role, void *(*run)(void *));

/* Waits for it to end. Harmless if it is not running. */
void helper_thread_stop(helper_thread *helper);

/* Never blocks. Any thread. */
void helper_thread_wake(helper_thread *helper);

/* For the thread itself: gives it an empty table of descriptors, if the system allows. The program
 * can then not close its files, and closing one of them drops none of the program's locks. */
void helper_thread_own_descriptors(void);
bool helper_thread_has_own_descriptors(void);

/* Whether the user has said that a system call which we can do without might end the process. */
bool is_told_of_sandbox(void);

/* For the thread itself. A deadline of 0 is none. Returns false when it is time to end. */
bool helper_thread_sleep(helper_thread *helper, uint64_t deadline_ns);

#endif
