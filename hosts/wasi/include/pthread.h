/* With one thread, a mutex has nothing to do. */
#ifndef HOSTS_WASI_PTHREAD_H
#define HOSTS_WASI_PTHREAD_H

#define pthread_mutex_t int
#define pthread_mutexattr_t int
#define PTHREAD_MUTEX_INITIALIZER 0

static inline int bp_wasi_succeed(const int *object)
{
    (void)object;
    return 0;
}

#define pthread_mutexattr_init(attributes) bp_wasi_succeed(attributes)
#define pthread_mutexattr_settype(attributes, type) bp_wasi_succeed(attributes)
#define pthread_mutexattr_destroy(attributes) bp_wasi_succeed(attributes)
#define pthread_mutex_init(mutex, attributes) bp_wasi_succeed(mutex)
#define pthread_mutex_destroy(mutex) bp_wasi_succeed(mutex)
#define pthread_mutex_lock(mutex) bp_wasi_succeed(mutex)
#define pthread_mutex_trylock(mutex) bp_wasi_succeed(mutex)
#define pthread_mutex_unlock(mutex) bp_wasi_succeed(mutex)

#endif
