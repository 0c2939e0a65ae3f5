/* What streams need of an event loop. The collector's is libuv (transport/uv_loop.h), and the
 * provider has a small one of its own. Everything happens on the loop's thread. */
#ifndef TRANSPORT_LOOP_H
#define TRANSPORT_LOOP_H

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

#define BP_NO_TIMER UINT64_MAX

enum { BP_READABLE = 1, BP_WRITABLE = 2, BP_FAILED = 4 };

typedef struct bp_loop_methods bp_loop_methods;

typedef struct {
    const bp_loop_methods *methods; /* NULL on a platform without sockets */
    void *loop;
    const bp_allocator *allocator; /* must last until the loop has run after the last destroy */
} bp_transport;

/* Those that cannot come may be NULL. */
typedef struct {
    void (*on_ready)(void *user, unsigned events);
    void (*on_timer)(void *user);
    void (*on_release)(void *user); /* some time after bp_watch_destroy(), outside any handler */
} bp_watch_handlers;

/* A timer, and perhaps one descriptor. The first member of an implementation's own structure. */
typedef struct {
    bp_transport transport;
    const bp_watch_handlers *handlers;
    void *user;
    int descriptor; /* or -1 */
    unsigned events;
} bp_watch;

/* System calls on the loop's descriptors. Gives a count, a descriptor or a negative errno value. */
typedef long (*bp_descriptor_work)(void *argument);

/* What an implementation supplies; the functions below say what each does. */
struct bp_loop_methods {
    long (*call)(void *loop, bp_descriptor_work work, void *argument);
    bp_watch *(*create)(bp_transport transport);
    int (*adopt)(bp_watch *watch);
    int (*poll)(bp_watch *watch, unsigned events);
    void (*set_timer)(bp_watch *watch, uint64_t delay_ms);
    void (*destroy)(bp_watch *watch);
    int (*close)(bp_watch *watch);
};

/* A loop may keep its descriptors in a table apart from the program's, so whatever makes or uses
 * one goes through here. The work may run on another thread while the caller waits: it must not
 * call a handler. Gives -EBADF without doing it once the descriptors are gone. */
static inline long bp_transport_call(bp_transport transport, bp_descriptor_work work,
                                     void *argument)
{
    return transport.methods->call(transport.loop, work, argument);
}

/* NULL if memory ran out. */
static inline bp_watch *bp_watch_create(bp_transport transport, const bp_watch_handlers *handlers,
                                        void *user)
{
    bp_watch *watch = transport.methods->create(transport);
    if (watch)
        *watch = (bp_watch){transport, handlers, user, -1, 0};
    return watch;
}

/* Takes a descriptor, once, also when it fails. A negative one is an error, which it passes on. */
static inline int bp_watch_adopt(bp_watch *watch, long descriptor)
{
    if (descriptor < 0)
        return (int)descriptor;
    watch->descriptor = (int)descriptor;
    return watch->transport.methods->adopt(watch);
}

/* From now on calls on_ready while any of these events holds. */
static inline int bp_watch_poll(bp_watch *watch, unsigned events)
{
    if (watch->descriptor < 0 || events == watch->events)
        return 0;
    int status = watch->transport.methods->poll(watch, events);
    if (status == 0)
        watch->events = events;
    return status;
}

/* Calls on_timer once, in place of any earlier wish. */
static inline void bp_watch_set_timer(bp_watch *watch, uint64_t delay_ms)
{
    watch->transport.methods->set_timer(watch, delay_ms);
}

/* Closes the descriptor, if there is one. */
static inline int bp_watch_close(bp_watch *watch)
{
    int status = watch->descriptor < 0 ? 0 : watch->transport.methods->close(watch);
    watch->descriptor = -1;
    watch->events = 0;
    return status;
}

/* Closes it too. Only on_release follows. */
static inline void bp_watch_destroy(bp_watch *watch)
{
    bp_watch_close(watch);
    watch->transport.methods->destroy(watch);
}

/* For bp_descriptor_work: what a system call returned, with a failure as a negative errno value. */
long bp_system_result(long result);

/* The same for a new close-on-exec descriptor, which it moves above the standard streams: a
 * program that has closed one of those would otherwise print into it. */
int bp_system_descriptor(int descriptor);

#endif
