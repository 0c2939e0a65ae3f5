#include "transport/lookup.h"

#include <errno.h>
#include <netdb.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/own_thread.h"

/* It may outlive its owner, and so takes no memory from the owner's allocator. */
struct bp_lookup {
    bp_lookup *next_orphan;
    pthread_t thread;
    pid_t pid; /* a forked child has the structure without the thread */
    atomic_int status;
    bp_address address;
    bp_socket_name name;
};

static _Atomic(bp_lookup *) orphans;

/* Version 4 is preferred, since that is what a listener binds unless told otherwise. */
static bp_socket_name choose_name(const struct addrinfo *found, uint16_t port)
{
    for (const struct addrinfo *other = found; other && found->ai_family != AF_INET;
         other = other->ai_next)
        if (other->ai_family == AF_INET)
            found = other;
    bp_socket_name name = {.size = found->ai_addrlen};
    memcpy(&name.any, found->ai_addr, found->ai_addrlen);
    name.version4.sin_port = htons(port); /* both versions keep it in the same place */
    return name;
}

static void *look_up(void *argument)
{
    bp_lookup *self = argument;
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    bool is_found = getaddrinfo(self->address.host, NULL, &hints, &found) == 0 && found;
    if (is_found) {
        self->name = choose_name(found, self->address.port);
        freeaddrinfo(found);
    }
    self->status = is_found ? 0 : -EHOSTUNREACH;
    return NULL;
}

/* A thread has the name and the descriptors of the one that starts it, and the resolver opens
 * files. */
static long start_thread(void *argument)
{
    return bp_own_thread_start(&((bp_lookup *)argument)->thread, NULL, look_up, argument);
}

static void add_orphan(bp_lookup *lookup)
{
    lookup->next_orphan = orphans;
    while (!atomic_compare_exchange_weak(&orphans, &lookup->next_orphan, lookup))
        continue;
}

static void free_orphans(bool may_wait)
{
    for (bp_lookup *next = atomic_exchange(&orphans, NULL), *lookup; (lookup = next);) {
        next = lookup->next_orphan;
        bool has_thread = lookup->pid == getpid();
        if (has_thread && !may_wait && lookup->status == -EINPROGRESS) {
            add_orphan(lookup);
            continue;
        }
        if (has_thread)
            pthread_join(lookup->thread, NULL);
        bp_free(NULL, lookup);
    }
}

/* No thread may return into a library that has been unloaded. */
__attribute__((destructor)) static void await_orphans(void)
{
    free_orphans(true);
}

int bp_lookup_start(bp_transport transport, const bp_address *address, bp_lookup **lookup)
{
    bp_lookup *self = bp_allocate(NULL, sizeof *self);
    if (!self)
        return -ENOMEM;
    *self = (bp_lookup){.pid = getpid(), .status = -EINPROGRESS, .address = *address};
    int status = (int)bp_transport_call(transport, start_thread, self);
    if (status == 0)
        *lookup = self;
    else
        bp_free(NULL, self);
    return status;
}

int bp_lookup_result(const bp_lookup *lookup, bp_socket_name *name)
{
    int status = lookup->status;
    if (status == 0)
        *name = lookup->name;
    return status;
}

void bp_lookup_destroy(bp_lookup *lookup)
{
    if (!lookup)
        return;
    add_orphan(lookup);
    free_orphans(false);
}
